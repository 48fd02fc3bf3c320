"""Why failed workflows failed, and so which group each is in."""

from collections.abc import Sequence

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.payloads import read_many_whole
from dbos_tui.diagnosis.errors.failure_groups import FailureCause, cause_of, group_name
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.stored import WHOLE_PAYLOAD_BYTES, Stored
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.diagnosis.outcomes import read_endings

BATCHES_AT_ONCE = 10


def read_causes(db: Connection, rows: Sequence[Workflow]) -> dict[str, FailureCause]:
    """Return the cause and failure group of each failed workflow, by ID."""
    causes = {}
    large: list[tuple[Stored, Workflow, Checkpoint | None, bool, int | None]] = []

    def read(batch: Sequence[Workflow]) -> None:
        for ending in read_endings(db, batch):
            step = ending.failed
            error = step.error if step and step.error else ending.error
            about = ending.workflow, step, ending.restart.was_handled, ending.restart.diverges_at
            if error and not error.whole and error.size <= WHOLE_PAYLOAD_BYTES:
                large.append((error, *about))
            else:
                causes[ending.workflow.id] = _cause(error, *about)

    db.each(read, in_batches(rows), BATCHES_AT_ONCE)
    # Not side by side, so that only a few large errors are in memory at a time.
    for place, whole in read_many_whole(db, [error for error, *_ in large]):
        about = large[place][1:]
        causes[about[0].id] = _cause(whole, *about)
    return causes


def _cause(
    error: Stored | None,
    workflow: Workflow,
    step: Checkpoint | None,
    was_handled: bool,
    diverges_at: int | None,
) -> FailureCause:
    cause = cause_of(workflow, error, step.name if step else None)
    return cause._replace(
        group=group_name(workflow.name, cause),
        child_id=step.child_id if step else None,
        step_ended_at=step.completed_at if step else None,
        was_handled=was_handled,
        diverges_at=diverges_at,
    )
