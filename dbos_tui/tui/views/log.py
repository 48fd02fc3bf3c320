"""The screen that lists the actions taken from this machine, newest first."""

from dataclasses import replace

from dbos_tui.actions.log_table import LOG_COLUMNS
from dbos_tui.model.repairs import REPAIR_ACTIONS
from dbos_tui.model.target import Target
from dbos_tui.reads.action_log import LogEntry, read_log
from dbos_tui.text.columns import Column, Tone, Toned
from dbos_tui.tui import routes
from dbos_tui.tui.kit.panel import Panel
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.repairing import RepairRunner
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.screen import FullScreen

REFRESH_SECONDS = 60


def _columns(target: Target) -> list[Column[LogEntry]]:
    """Return the log's columns, with RESULT marking other databases, since a narrow screen drops DATABASE."""

    def marked(column: Column[LogEntry]) -> Column[LogEntry]:
        elsewhere = Toned("on another database", Tone.MUTED)
        return replace(
            column, value=lambda it, clock: column.value(it, clock) if it.is_about(target) else elsewhere
        )

    return [marked(each) if each.title == "RESULT" else each for each in LOG_COLUMNS]


class LogScreen(FullScreen):
    crumb = "History"

    def __init__(self, session: Session) -> None:
        self.table = RowTable(
            _columns(session.connection.target), lambda entry: f"{entry.time} {entry.action}", session.clock
        )
        panel = Panel(self.table, title="Actions taken from this machine")
        super().__init__(session, panel, focus=self.table)
        self._poller = Poller(self, session, self.table.show_failure, repeat=self._read)
        self._poller.min_interval = REFRESH_SECONDS
        self.table.opened, self.table.needs = self._open, panel.limit

    def on_mount(self) -> None:
        self._read()

    def _read(self) -> None:
        self._poller.compute(lambda: sorted(read_log(), key=lambda entry: -entry.time), self._show)

    def _show(self, entries: list[LogEntry]) -> None:
        self.table.empty = "No action has been taken yet. Each fork, retry or pause will be listed here."
        self.table.show(entries)

    def _open(self, entry: LogEntry) -> None:
        session, here = self.session, entry.is_about(self.session.connection.target)
        if not (here and entry.action in REPAIR_ACTIONS):
            session.go(routes.ShowResults(entry.action, entry.results, here))
            return
        going = (each for each in reversed(session.repairs) if each.wrote(entry.action, entry.results))
        runner = next(going, None) or RepairRunner(
            session, entry.action, session.front.db.follow(entry.results), applies=False
        )
        session.go(routes.ShowRepair(runner.number))
