"""The screen that lists the workflows counted in a figure of the statistics, slowest first."""

from dataclasses import replace
from typing import Any

from dbos_tui.model.times import span
from dbos_tui.present.tables import WORKFLOW_COLUMNS
from dbos_tui.reads.declaration import Answer
from dbos_tui.reads.stats.read import TimedWorkflow, slowest
from dbos_tui.text.columns import Column
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui import routes
from dbos_tui.tui.kit.panel import Panel
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import CursorSelection, HasSelection, select_workflow
from dbos_tui.tui.views.findings import notes_text
from dbos_tui.tui.views.screen import FullScreen

_TITLES = {
    "failed": "Failed",
    "cancelled": "Cancelled",
    "unfinished": "Unfinished",
    "queued_p50_ms": "Longest queued",
}


def _of_workflow(column: Column[Any]) -> Column[TimedWorkflow]:
    """Return a workflow column adapted to rows that hold a workflow and its timing."""
    return replace(column, value=lambda row, clock: column.value(row.workflow, clock))


class SlowestScreen(FullScreen, HasSelection):
    def __init__(self, session: Session, route: routes.ShowSlowest) -> None:
        columns = [_of_workflow(column) for column in WORKFLOW_COLUMNS]
        if measure := "STEP TOOK" if route.by == "step" else "QUEUED" * route.figure.startswith("queued"):
            columns = [replace(c, drop_priority=1) if c.title == "TOOK" else c for c in columns]
            columns.append(Column(measure, lambda row, _: span(row.took), right=True))
        self.table = RowTable(columns, lambda row: row.workflow.id, session.clock)
        self.table.opened = lambda row: session.go(routes.ShowWorkflow(row.workflow.id))
        self._route, panel = route, Panel(self.table)
        about = " · ".join(filter(None, (f"{route.by} {route.key or '(none)'}", route.query.text)))
        self.crumb, self.table.needs = _TITLES.get(route.figure, "Slowest"), panel.limit
        panel.set_title("", about)
        super().__init__(session, panel, focus=self.table)
        self._poller = Poller(self, session, self.table.show_failure, retries=True)

    def on_mount(self) -> None:
        route = self._route
        self._poller.start(
            lambda db: db.read(slowest, route.query, route.by, route.key, route.figure), self._show
        )

    def selected(self) -> CursorSelection:
        return select_workflow(self.table.row.workflow) if self.table.row else CursorSelection("")

    def _show(self, answer: Answer[TimedWorkflow]) -> None:
        self.table.empty = f"{sentence(answer.empty)} Esc goes back."
        self.table.show(list(answer.rows))
        self.table.show_notice(notes_text(answer.notes))
