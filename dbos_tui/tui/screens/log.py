"""The actions taken from this machine, newest first."""

from collections.abc import Iterable

from textual.widget import Widget

from dbos_tui.actions.log import LogEntry, read_log
from dbos_tui.present.log import LOG_COLUMNS
from dbos_tui.tui.reading import Reading
from dbos_tui.tui.screens.base import FullScreen
from dbos_tui.tui.screens.results import ResultsScreen
from dbos_tui.tui.session import Session
from dbos_tui.tui.widgets.panel import Panel
from dbos_tui.tui.widgets.table import Table


class LogScreen(FullScreen):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table = Table(LOG_COLUMNS, lambda entry: str(id(entry)), session.clock)
        self._reading = Reading(self, session, self.table.show_failure, background=True)
        self.table.opened = self._open

    def contents(self) -> Iterable[Widget]:
        return [Panel(self.table, title="Actions taken from this machine")]

    def on_mount(self) -> None:
        self.set_focus(self.table)
        self._reading.start(lambda _: sorted(read_log(), key=lambda entry: -entry.time), self._show)

    def _show(self, entries: list[LogEntry]) -> None:
        self.table.empty = "No action has been taken yet. Each fork, retry or pause will be listed here."
        self.table.show(entries)

    def _open(self, entry: LogEntry) -> None:
        here = entry.is_about(self.session.connection.target)
        results = ResultsScreen(self.session, entry.action, entry.results)
        if not here:
            results.table.opened = None
        self.session.go.open(results)
