"""The screen that lists what an action did to each of its targets, and why."""

from collections.abc import Sequence
from dataclasses import replace

from dbos_tui.model.repairs import REPAIR_ACTIONS
from dbos_tui.model.results import Outcome, Result
from dbos_tui.present.plans import tally
from dbos_tui.present.tables import RESULT_COLUMNS
from dbos_tui.text.columns import Toned
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui import routes
from dbos_tui.tui.kit.field import StatusText
from dbos_tui.tui.kit.panel import Panel
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import CursorSelection, HasSelection
from dbos_tui.tui.views.action_lookup import all_actions
from dbos_tui.tui.views.screen import FullScreen
from dbos_tui.tui.views.wording import without_flags

_WORST_FIRST = (Outcome.FAILED, Outcome.SKIPPED, Outcome.PLANNED, Outcome.DONE)
_STARTED = Toned("→ started")


def with_tui_reason(result: Result) -> Result:
    """Return the result with the labels of fields in place of any flags in its reason."""
    if not result.reason:
        return result
    params = (param for action in all_actions() if action.noun == "workflow" for param in action.params)
    return replace(result, reason=without_flags(result.reason, params if "--" in result.reason else ()))


class ResultsScreen(FullScreen, HasSelection):
    crumb = "Results"

    def __init__(self, session: Session, action_name: str, results: Sequence[Result], *, here: bool) -> None:
        # How a repair's work ended is not known here, so it is "started" and never "done".
        is_repair = action_name in REPAIR_ACTIONS
        outcome, *others = RESULT_COLUMNS
        started = replace(
            outcome,
            value=lambda row, clock: _STARTED if row.outcome is Outcome.DONE else outcome.value(row, clock),
        )
        if not any(result.reason for result in results):
            others.pop()
        columns = started if is_repair else outcome, *others
        self.table = RowTable(columns, lambda result: result.target, empty="The action had no targets.")
        self._tally = tally(results).replace("done", "started") if is_repair else tally(results)
        self._action_name = action_name
        self._results = sorted(
            map(with_tui_reason, results), key=lambda result: _WORST_FIRST.index(result.outcome)
        )
        self._reason = StatusText()
        self.table.moved = self._follow_row
        if here and (action_name.startswith("workflow") or any(each.new_workflow_id for each in results)):
            self.table.opened = lambda row: session.go(routes.ShowWorkflow(row.new_workflow_id or row.target))
        panel = Panel(self.table)
        panel.set_title(action_name.capitalize(), self._tally)
        self.table.needs = panel.limit
        super().__init__(session, panel, self._reason, focus=self.table)

    def on_mount(self) -> None:
        self.table.show(self._results)

    def selected(self) -> CursorSelection:
        return CursorSelection(
            "",
            self.table.row.target if self.table.row else None,
            facts=[(self._action_name, self._tally)],
        )

    def _follow_row(self) -> None:
        row = self.table.row
        self._reason.say(sentence(row.reason) if row and row.reason else "")
