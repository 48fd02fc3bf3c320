"""The warnings of a rewind, about children, transactions and stream values that outlive the discarded
steps.
"""

from collections.abc import Container, Mapping, Sequence

from dbos_tui.actions.workflows.selection import likely_sdk
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.hazards.recorded_steps import LaterStep, later_steps, later_stream_values
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.diagnosis.restart.fork_graph import succeeded_or_active
from dbos_tui.model import status
from dbos_tui.model.restart import KeptSteps
from dbos_tui.model.words import count_of, listed_briefly
from dbos_tui.model.workflow import Workflow
from dbos_tui.sdk.steps import StepKind, kind_of


def rewind_warnings(
    db: Connection, workflows: Sequence[Workflow], cuts: Mapping[str, KeptSteps]
) -> list[str]:
    """Return the warnings for rewinding these workflows. `cuts` has the steps that each keeps, by ID."""
    starts = {each: cut.start for each, cut in cuts.items()}
    dropped = [s for s in later_steps(db, starts) if not cuts[s.workflow_id].keeps(s.step.function_id)]
    values = [v for v in later_stream_values(db, starts) if not cuts[v.workflow_id].keeps(v.function_id)]
    warnings = [*_on_transactions(db, workflows, dropped), *_on_children(db, starts, dropped)]
    if values:
        total = count_of(sum(each.total for each in values), "stream value")
        keys = listed_briefly(list(dict.fromkeys(each.key for each in values)))
        warnings.append(f"{total} will stay and be written again, so readers get both: {keys}.")
    return warnings


def _on_children(db: Connection, rewound: Container[str], dropped: Sequence[LaterStep]) -> list[str]:
    """Return warnings for the children that dropped steps started, which are reused and not run again."""
    started = (each.step.child_id for each in dropped if kind_of(each.step, None) is StepKind.CHILD_START)
    ids = [child for child in dict.fromkeys(started) if child and child not in rewound]
    existing = workflows_by_id(db, ids)
    if not (reused := [child for child in ids if child in existing]):
        return []
    lines = [
        f"A child started under the same ID is reused with its result, not run again: "
        f"{listed_briefly(reused)}."
    ]
    if failed := [child for child in reused if not succeeded_or_active(existing[child])]:
        lines.append(
            f"A reused child that failed gives its error again; a fork would not reuse it: "
            f"{listed_briefly(failed)}."
        )
    return lines


def _on_transactions(
    db: Connection, workflows: Sequence[Workflow], dropped: Sequence[LaterStep]
) -> list[str]:
    """Return warnings on whether dropped datasource transactions run again.

    The tables do not tell such a transaction from another step, so any dropped step may be one.
    """
    cleared = {each.id for each in workflows if _cleared_its_checkpoints(db, each)}
    work = [each for each in dropped if kind_of(each.step, None) is StepKind.WORK]
    warnings = []
    if any(each.workflow_id in cleared and not each.failed for each in work):
        warnings.append("A datasource transaction that committed can run again, like any other step.")
    if any(each.workflow_id not in cleared for each in work):
        warnings.append(
            "A datasource transaction may give its old result without running:"
            " its checkpoint is in the application's own database."
        )
    return warnings


def _cleared_its_checkpoints(db: Connection, workflow: Workflow) -> bool:
    """Return whether the SDK deleted this workflow's datasource checkpoints when it ended."""
    column = likely_sdk(workflow).repairs.clears_transactions_from
    has_ended = workflow.status in (status.SUCCESS, status.ERROR)
    return has_ended and column is not None and db.schema.has("workflow_status", column)
