"""The marks that our cancel writes on a running workflow's row, so that a resume can run each step once."""

from dbos_tui.model import status
from dbos_tui.model.workflow import Workflow

# Put before `owner_xid`. The process can then record nothing, until a resume takes the prefix off.
# TypeScript 4 gives the column 40 characters, and a token takes 36.
SET_ASIDE_OWNER = "off:"
# Written to `suspend_key`, which the SDKs read only on SUSPENDED rows and keep when they record an outcome.
CANCELLED_WHILE_RUNNING = "cancelled while running"


def ended_despite_cancel(workflow: Workflow) -> bool:
    """Return whether the workflow's process wrote an outcome after this program had cancelled it.

    The Python SDK does so if no further step follows the cancel.
    """
    has_outcome = workflow.status in (status.SUCCESS, status.ERROR)
    return has_outcome and workflow.suspend_key == CANCELLED_WHILE_RUNNING
