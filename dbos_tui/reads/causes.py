"""Why failed workflows failed, and so which group each is in."""

from collections.abc import Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.payloads import read_whole
from dbos_tui.diagnosis.failure_groups import Cause, cause_of, group_name
from dbos_tui.model.stored import WHOLE_PAYLOAD_BYTES
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.endings import read_endings


def read_causes(db: Connection, rows: Sequence[Workflow]) -> dict[str, Cause]:
    causes = {}
    for ending in read_endings(db, rows):
        workflow, step = ending.workflow, ending.failed
        error = step.error if step and step.error else ending.error
        if error and error.size <= WHOLE_PAYLOAD_BYTES:
            error = read_whole(db, error)
        cause = cause_of(workflow, error, step.name if step else None)
        causes[workflow.id] = cause._replace(group=group_name(workflow.name, cause))
    return causes
