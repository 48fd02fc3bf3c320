"""The hazards of running a workflow again that lie outside its steps: tool calls, and a framework's state."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from dbos_tui import payloads
from dbos_tui.agents.message_formats import is_model_step_name, reply_in
from dbos_tui.agents.replay_hazards import fork_hazards, repeated_tool_calls, tool_rounds
from dbos_tui.agents.shapes import ModelReply
from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.payloads import read_many_whole
from dbos_tui.db.queries.steps.bulk import step_pages
from dbos_tui.db.queries.steps.histories import checkpoints_by_workflow, outline_columns, read_outputs
from dbos_tui.db.sql import TRUE
from dbos_tui.frameworks import framework_hazards
from dbos_tui.frameworks.declaration import Operation
from dbos_tui.model.hazards import Hazard
from dbos_tui.model.restart import LARGEST_STEP, Checkpoint, History, KeptSteps
from dbos_tui.model.stored import WHOLE_PAYLOAD_BYTES
from dbos_tui.model.workflow import Workflow

AGENTS_AT_ONCE = 100
STEPS_PER_STATEMENT = 20_000
EVERY_STEP = KeptSteps(LARGEST_STEP)


class KeptHistory(NamedTuple):
    """A workflow that is about to be run again, with the steps that it keeps."""

    workflow: Workflow
    history: History  # as far as it has been read
    kept: KeptSteps = EVERY_STEP


def outside_step_hazards(
    db: Connection, reruns: Sequence[KeptHistory], operation: Operation, harmless: Collection[str] = ()
) -> dict[str, list[Hazard]]:
    """Return the hazards of each workflow that has any. `harmless` names tools that may run twice.

    Nothing is read for a workflow whose history shows no model step.
    """
    found = {each.workflow.id: framework_hazards(each.workflow, operation) for each in reruns}
    agents = [each for each in reruns if any(is_model_step_name(step.name) for step in each.history.steps)]
    for batch in in_batches(agents, AGENTS_AT_ONCE):
        steps = _all_steps(db, batch)
        replies = read_replies(db, {it.workflow.id: _kept_replies(it, steps[it.workflow.id]) for it in batch})
        for each in batch:
            own = steps[each.workflow.id]
            rounds = tool_rounds(own, replies[each.workflow.id])
            found[each.workflow.id] += repeated_tool_calls(own, rounds, harmless)
            if operation is Operation.FORK:
                found[each.workflow.id] += fork_hazards(own, rounds, each.kept)
    return {workflow_id: hazards for workflow_id, hazards in found.items() if hazards}


def _all_steps(db: Connection, reruns: Sequence[KeptHistory]) -> dict[str, Sequence[Checkpoint]]:
    long = [each.workflow.id for each in reruns if each.history.whole_from]
    pages = step_pages(db, long, outline_columns(db), TRUE, STEPS_PER_STATEMENT)
    whole = checkpoints_by_workflow([row for rows in pages for row in rows])
    return {each.workflow.id: whole.get(each.workflow.id, each.history.steps) for each in reruns}


def _kept_replies(rerun: KeptHistory, steps: Sequence[Checkpoint]) -> list[int]:
    """Return the IDs of the successful LLM calls that the rerun would replay instead of making again."""
    kept = (step for step in steps if rerun.kept.keeps(step.function_id) and not step.failed)
    return [step.function_id for step in kept if is_model_step_name(step.name)]


def read_replies(db: Connection, wanted: Mapping[str, Sequence[int]]) -> dict[str, dict[int, ModelReply]]:
    """Return the replies that can be read, by workflow and step."""
    outputs = [
        (each, n, output) for each, own in read_outputs(db, wanted).items() for n, output in own.items()
    ]
    large = [at for at, (*_, it) in enumerate(outputs) if not it.whole and it.size <= WHOLE_PAYLOAD_BYTES]
    wholes = {large[place]: whole for place, whole in read_many_whole(db, [outputs[at][2] for at in large])}
    replies: dict[str, dict[int, ModelReply]] = defaultdict(dict)
    for at, (workflow_id, function_id, output) in enumerate(outputs):
        if reply := reply_in(payloads.decode(wholes.get(at, output)).value):
            replies[workflow_id][function_id] = reply
    return replies
