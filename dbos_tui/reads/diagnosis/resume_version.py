"""The version to offer for resuming workflows whose own version has no process left."""

from collections.abc import Sequence

from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code
from dbos_tui.model.workflow import INTERNAL_QUEUE
from dbos_tui.reads.diagnosis.workflow_facts import WorkflowDiagnoser
from dbos_tui.reads.inspector import Inspector


def version_to_resume_on(inspector: Inspector, ids: Sequence[str]) -> str | None:
    """Return the latest version if these workflows would be stranded on their own. Otherwise None.

    Workflows of several versions or applications get None, since no one answer need suit them all.
    """
    found = workflows_by_id(inspector.db, ids).values()
    unfinished = [each for each in found if each.is_active or each.status in status.FOR_RESUME]
    if len({(each.app, each.version) for each in unfinished}) != 1:
        return None
    oldest = min(unfinished, key=lambda each: each.created_at)
    if not oldest.is_active:  # judge it as it will be once it is resumed
        oldest = oldest._replace(status=status.ENQUEUED, queue=oldest.queue or INTERNAL_QUEUE)
    for reason in WorkflowDiagnoser(inspector).judge(oldest)[0].reasons:
        if reason.code is Code.OLD_VERSION and reason.remedy and "app-version" in reason.remedy.options:
            return str(reason.remedy.options["app-version"])
    return None
