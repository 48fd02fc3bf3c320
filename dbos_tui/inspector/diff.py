"""Two workflows, read and compared."""

from dbos_tui.db.queries.workflows import get_workflow
from dbos_tui.inspector.session import Inspector
from dbos_tui.model.diff import Diff, Side
from dbos_tui.model.workflow import Payloads


def diff(inspector: Inspector, left_id: str, right_id: str) -> Diff:
    left, right = (Side(get_workflow(inspector.db, each), Payloads()) for each in (left_id, right_id))
    return Diff(left, right, (), ())
