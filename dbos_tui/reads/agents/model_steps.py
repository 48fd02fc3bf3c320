"""Finds the steps that call a model, by decoding one output for each step name."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from dbos_tui import payloads
from dbos_tui.agents.message_formats import is_model_step_name, reply_in
from dbos_tui.db.queries.steps.bulk import first_of_each_name
from dbos_tui.db.queries.steps.histories import read_outputs
from dbos_tui.model.stored import Stored
from dbos_tui.model.workflow import Step, WorkflowDetail
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.workflows.detail import with_full_text

MOST_OUTPUTS = 200
MOST_LARGE_OUTPUTS = 5
CHILDREN_LOOKED_AT = 5


def model_step_names(inspector: Inspector, kinds: Mapping[str, str]) -> dict[str, set[str]]:
    """Return, by workflow name, the names of the steps that call a model. Names with none are absent.

    `kinds` maps the IDs of the workflows to examine to their names.
    """
    db = inspector.db
    if not kinds or not all(db.schema.has("operation_outputs", each) for each in ("function_name", "output")):
        return {}
    firsts = {(kinds[row["id"]], row["name"]): row for row in first_of_each_name(db, list(kinds))}
    chosen = sorted(firsts, key=lambda pair: not is_model_step_name(pair[1]))[:MOST_OUTPUTS]
    wanted = defaultdict(list)
    for pair in chosen:
        if (row := firsts[pair])["output"] and not row["output"].whole:
            wanted[row["id"]].append(row["function_id"])
    outputs, found, large = read_outputs(db, wanted), defaultdict(set), 0
    for kind, name in chosen:
        row = firsts[kind, name]
        if output := outputs[row["id"]].get(row["function_id"], row["output"]):
            large += not output.whole
            if _is_reply(name, with_full_text(inspector, output) if large <= MOST_LARGE_OUTPUTS else output):
                found[kind].add(name)
    return dict(found)


def _is_reply(name: str, output: Stored | None) -> bool:
    payload = payloads.decode(output) if output else None
    return bool(reply_in(payload.value)) if payload and payload.readable else is_model_step_name(name)


def is_agent_run(inspector: Inspector, detail: WorkflowDetail, first_steps: Sequence[Step]) -> bool:
    """Return whether a workflow or one of its first children calls a model. This seldom needs a query."""
    own = {step.name: step for step in first_steps if not (step.child_id or step.name.startswith("DBOS."))}
    if any(_is_reply(name, step.output) for name, step in own.items()):
        return True
    unsure = [detail.workflow] * any(step.output and not step.output.whole for step in own.values())
    workflows = [*unsure, *detail.children[:CHILDREN_LOOKED_AT]]
    return bool(model_step_names(inspector, {each.id: each.name for each in workflows}))
