"""Why failed workflows failed, and so which group each is in."""

from collections.abc import Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.payloads import read_many_whole
from dbos_tui.diagnosis.failure_groups import Cause, cause_of, group_name
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.stored import WHOLE_PAYLOAD_BYTES, Stored
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.endings import read_endings


def read_causes(db: Connection, rows: Sequence[Workflow]) -> dict[str, Cause]:
    causes = {}
    large: list[tuple[Workflow, Stored, Checkpoint | None]] = []
    for ending in read_endings(db, rows):
        step = ending.failed
        error = step.error if step and step.error else ending.error
        if error and not error.whole and error.size <= WHOLE_PAYLOAD_BYTES:
            large.append((ending.workflow, error, step))
        else:
            causes[ending.workflow.id] = _cause(ending.workflow, error, step)
    for place, whole in read_many_whole(db, [error for _, error, _ in large]):
        workflow, _, step = large[place]
        causes[workflow.id] = _cause(workflow, whole, step)
    return causes


def _cause(workflow: Workflow, error: Stored | None, step: Checkpoint | None) -> Cause:
    cause = cause_of(workflow, error, step.name if step else None)
    return cause._replace(group=group_name(workflow.name, cause), child_id=step.child_id if step else None)
