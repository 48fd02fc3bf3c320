"""The screen that shows live what became of a retry, resume, fork or rewind."""

from collections.abc import Iterator
from typing import NamedTuple

from textual.containers import Vertical

from dbos_tui.model.repairs import RepairFailure, RepairProgress, run_id, was_not_written
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.words import count_of
from dbos_tui.present.repairs import repair_counts, way_in_words
from dbos_tui.present.tables import status_label
from dbos_tui.text.columns import Column, Tone, Toned
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui import routes
from dbos_tui.tui.kit.bar import Bar, Piece
from dbos_tui.tui.kit.field import StatusText
from dbos_tui.tui.kit.keybar import Hint
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.panel import Panel
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.runtime.repairing import RepairRunner
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import CursorSelection, HasSelection
from dbos_tui.tui.views.results import with_tui_reason
from dbos_tui.tui.views.screen import FullScreen

MOST_GROUP_LINES = 5

# The bar's cell and the tone of each outcome, by its key in `repair_counts`.
_LOOKS = {
    "succeeded": Toned("█", Tone.GOOD),
    "failed": Toned("▓", Tone.BAD),
    "unfinished": Toned("▒", Tone.BUSY),
    "not_started": Toned("░", Tone.MUTED),
}
_TONE_ORDER = (Tone.BAD, Tone.BUSY, Tone.PLAIN, Tone.WARN, Tone.MUTED, Tone.GOOD)


class RepairRow(NamedTuple):
    """A row of the progress screen: one target of a retry, resume, fork or rewind, and its new run's
    state.
    """

    result: Result
    state: Toned
    has_run: bool


def _row(result: Result, progress: RepairProgress | None) -> RepairRow:
    if progress is None:  # nothing has been read yet
        if result.outcome in (Outcome.DONE, Outcome.PLANNED):
            return RepairRow(result, Toned("? not read"), True)
        progress = RepairProgress(())
    if result.target in progress.statuses:
        seen = progress.statuses[result.target]
        return RepairRow(result, status_label(seen) if seen else Toned("? deleted", Tone.BAD), True)
    if result.outcome is Outcome.FAILED:
        return RepairRow(result, Toned("✗ not started", Tone.BAD), False)
    is_left = was_not_written(result) or result.outcome is not Outcome.SKIPPED
    state = Toned("· not started", Tone.MUTED) if is_left else Toned("– skipped", Tone.WARN)
    return RepairRow(result, state, False)


def _detail(row: RepairRow) -> str:
    """Return the new run's ID, or why the target has no run."""
    if row.has_run:
        return f"as {row.result.new_workflow_id}" if row.result.new_workflow_id else ""
    return "" if row.state.tone is Tone.MUTED else with_tui_reason(row.result).reason or ""


_ROW_COLUMNS: tuple[Column[RepairRow], ...] = (
    Column("", lambda row, _: row.state),
    Column("", lambda row, _: row.result.target, least=16, most=72, keep_end=True),
    Column("", lambda row, _: Toned(_detail(row), Tone.MUTED), least=16, most=400),
)
_FAILURE_COLUMNS: tuple[Column[RepairFailure], ...] = (
    Column("", lambda each, _: Toned(f"✗ {len(each.run_ids):,}", Tone.BAD)),
    Column("", lambda each, _: Toned(way_in_words(each), Tone.MUTED)),
    Column("", lambda each, _: each.step_name or each.workflow_name, least=10, most=32),
    Column("", lambda each, _: Toned(each.error, Tone.BAD), least=24, most=400),
)


def bar_pieces(progress: RepairProgress, cells: int) -> list[Piece]:
    """Return a bar of this width, in which every outcome that occurs has at least one cell."""
    counts = {name: count for name, count, _ in repair_counts(progress) if count}
    widths = {name: max(cells * count // progress.total, 1) for name, count in counts.items()}
    if widths:
        widths[max(counts, key=counts.__getitem__)] += cells - sum(widths.values())
    return [Piece(_LOOKS[name].text * width, _LOOKS[name].tone) for name, width in widths.items()]


class RepairScreen(FullScreen, HasSelection):
    """Shows the progress of a retry, resume, fork or rewind, with its failures. Leaving does not stop it."""

    BINDINGS = [
        key("A", "start_rest", "start all", "Start all the rest of a gradual retry now", show=True),
        key("s", "stop_repair", "stop", "Start no more; those that have started go on", show=True),
    ]

    def __init__(self, session: Session, runner: RepairRunner) -> None:
        self.runner, self.crumb = runner, runner.action.split()[-1].capitalize()
        self.table = RowTable(
            _ROW_COLUMNS, lambda row: row.result.target, empty="The action had no targets.", header=False
        )
        self.failures = RowTable(_FAILURE_COLUMNS, lambda each: each.run_ids[0], empty="", header=False)
        self._bar, self._counts, self._advice, self._reason = Bar(), Bar(), StatusText(), StatusText()
        self._summary = Panel(Vertical(self._bar, self._counts, self._advice), id="repair")
        self._failures_panel = Panel(self.failures, title="Failures")
        self._failures_panel.display = False
        self.table.opened, self.table.moved = self._open_row, self._explain_row
        self.failures.opened = self._open_failure
        panels = self._summary, self._failures_panel, Panel(self.table, title="Workflows")
        self.table.needs = panels[-1].limit
        super().__init__(session, *panels, self._reason, focus=self.table)

    def on_mount(self) -> None:
        self._summary.styles.height = self._summary.query_one(Vertical).styles.height = "auto"
        self.runner.changed = self._show
        self._show()

    def on_unmount(self) -> None:
        if self.runner.changed == self._show:
            self.runner.changed = None
        if not self.runner.applies:
            self.runner.abandon()

    def on_resize(self) -> None:
        self._show()

    def _show(self) -> None:
        runner, progress = self.runner, self.runner.progress or RepairProgress(())
        verb = self.crumb
        title = f"{verb} of {count_of(progress.total, 'workflow')}" if progress.total else verb
        self._summary.set_title(title, notes=[Piece(self._stage(progress), Tone.MUTED)])
        self._bar.show(bar_pieces(progress, self.size.width - 4))
        self._counts.show(list(_count_pieces(progress)))
        self._advice.say(" ".join(map(sentence, self._advice_on(progress))), Tone.WARN)
        self._show_failures(progress)
        rows = (_row(result, runner.progress) for result in runner.results)
        is_at_top = not self.table.cursor
        self.table.show(sorted(rows, key=lambda row: _TONE_ORDER.index(row.state.tone)))
        if is_at_top:  # the worst stay in view until the user moves
            self.table.go_to(0)
        self._explain_row()
        self.refresh_bindings()

    def screen_hints(self) -> tuple[list[Hint], list[Hint]]:
        return [Hint("escape", "leave it running" if self.runner.to_start else "back")], []

    def _stage(self, progress: RepairProgress) -> str:
        if progress.writing:
            return "starting {:,} of {:,}".format(*progress.writing)
        if not self.runner.progress and not self.runner.error:
            return "starting…" if self.runner.applies else "reading…"
        if self.runner.error or progress.halted or (self.runner.is_over and progress.not_started):
            return "stopped"
        if self.runner.is_over:
            return "finished"
        return f"wave {progress.wave} of {progress.waves}" if progress.wave else "following"

    def _advice_on(self, progress: RepairProgress) -> Iterator[str]:
        """Yield messages on why the action or its progress updates have stopped, and which keys continue
        it.
        """
        if self.runner.error:
            yield f"no longer followed: {self.runner.error}"
        if progress.unreachable:
            yield f"reconnecting: {progress.unreachable}"
        if progress.halted:
            yield f"the rest will not start: {progress.halted}"
        if progress.halted and self.runner.can_start_rest:
            yield "once the cause is gone, r plans the rest again, or A starts them all now"
        elif self._left_over():
            yield "r plans those that have not started"

    def _show_failures(self, progress: RepairProgress) -> None:
        self._failures_panel.display = bool(progress.failures)
        self._failures_panel.fit(min(len(progress.failures), MOST_GROUP_LINES))
        others = f"these and {progress.ungrouped:,} more" if progress.ungrouped else ""
        self._failures_panel.set_title("Failures", others)
        self.failures.show(progress.failures)

    def _left_over(self) -> tuple[str, ...]:
        """Return the targets that have not started, and will not start by themselves."""
        progress = self.runner.progress
        if not progress or self.runner.to_start or self.runner.is_starting:
            return ()
        is_bulk = self.runner.action in ("workflow retry", "workflow resume")
        return tuple(each.target for each in progress.results if is_bulk and was_not_written(each))

    def selected(self) -> CursorSelection:
        progress, row = self.runner.progress, self.table.row
        facts = [(words, f"{count:,}") for _, count, words in repair_counts(progress)] if progress else []
        if left_over := self._left_over():
            others = frozenset({"retry", "resume", "cancel", "delete"}) - {self.runner.action.split()[-1]}
            return CursorSelection("workflow", None, left_over, False, others, facts=facts)
        return CursorSelection("", run_id(row.result) if row else None, facts=facts)

    def _explain_row(self) -> None:
        row = self.table.row
        detail = _detail(row) if row and not row.has_run else ""
        self._reason.say(detail and sentence(detail))

    def _open_row(self, row: RepairRow) -> None:
        self.session.go(routes.ShowWorkflow(run_id(row.result) if row.has_run else row.result.target))

    def _open_failure(self, failure: RepairFailure) -> None:
        self.session.go(routes.ShowWorkflow(failure.run_ids[0]))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        own = {"start_rest": self.runner.can_start_rest, "stop_repair": bool(self.runner.to_start)}
        return own[action] if action in own else super().check_action(action, parameters)

    def action_start_rest(self) -> None:
        self.runner.start_rest()
        self._show()

    def action_stop_repair(self) -> None:
        self.runner.stop()
        self._show()


def _count_pieces(progress: RepairProgress) -> Iterator[Piece]:
    for name, count, words in repair_counts(progress):
        if count:
            yield from (Piece(f"{count:,} {words}", _LOOKS[name].tone), Piece("   "))
    if (skipped := len(progress.results) - progress.total) > 0:
        yield Piece(f"{skipped:,} skipped", Tone.WARN)
