"""Which step's error ended a workflow."""

from collections.abc import Sequence

from dbos_tui import payloads
from dbos_tui.model.stored import Stored
from dbos_tui.model.workflow import Step

# A shorter message could turn up inside another by chance.
_QUOTABLE_CHARS = 8


def failed_step(workflow_error: Stored | None, steps: Sequence[Step]) -> Step | None:
    """The last step whose error is the workflow's or one of its causes.

    A caught error is not in that chain, and neither is any step's when the workflow raised in its
    own body. `steps` is in order, and holds at least those with errors and the very last one.
    """
    if workflow_error is None:
        return None
    chain = payloads.error_chain(payloads.decode(workflow_error))
    for step in reversed(steps):
        if step.error is None:
            continue
        error = payloads.decode(step.error)
        root = payloads.root_error(error)
        if step.error.text == workflow_error.text or root in chain:
            return step
        # Go wraps an error by quoting it, and Python's pickles drop the cause of `raise ... from`.
        quotable = len(root.message) >= _QUOTABLE_CHARS and (step is steps[-1] or error.language == "Go")
        if quotable and any(root.message in link.message for link in chain):
            return step
    return None
