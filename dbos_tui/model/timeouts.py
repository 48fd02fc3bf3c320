"""Detects timeouts. They are stored as ordinary cancellations, so only their time identifies them."""

from dbos_tui.model import status
from dbos_tui.model.times import MINUTE, SECOND
from dbos_tui.model.workflow import Workflow

# How long after the deadline it may have ended. SQLite can round the end down to a second, and
# what is still unfinished a minute past its deadline is left for a person to cancel.
EARLIEST, LATEST = -SECOND, MINUTE


def has_timed_out(workflow: Workflow) -> bool:
    """Return whether the workflow was cancelled at about its deadline."""
    if workflow.status != status.CANCELLED or workflow.deadline is None:
        return False
    return EARLIEST < (workflow.ended_at or 0) - workflow.deadline < LATEST
