"""Why one workflow has not finished."""

from dbos_tui.inspector.session import Inspector
from dbos_tui.model.diagnosis import Verdict
from dbos_tui.model.workflow import Workflow


def why(inspector: Inspector, workflow: Workflow) -> Verdict:
    return Verdict(f"It is {workflow.status}.", ())
