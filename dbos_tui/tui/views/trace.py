"""A workflow, its steps and its children's steps on one time axis."""

from collections.abc import Callable
from functools import partial

from dbos_tui.api import Database
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.times import lifetime, span
from dbos_tui.present.tables import status_glyph
from dbos_tui.present.workflows.step_bars import (
    LEGEND,
    NOTHING_RAN,
    SHORTENED,
    WHOLE,
    WORKING,
    Axis,
    BarSpan,
    last_step_at,
    step_bar,
    unexplained_gaps,
)
from dbos_tui.present.workflows.step_columns import step_glyph, step_name, step_result
from dbos_tui.present.workflows.time_scale import TimeScale
from dbos_tui.text.columns import Clock, Column, Tone, Toned
from dbos_tui.tui import routes
from dbos_tui.tui.kit.bar import Bar, Piece
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.panel import Panel
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import CursorSelection, HasSelection, select_workflow
from dbos_tui.tui.views.screen import FullScreen
from dbos_tui.tui.views.trace_tree import MOST_STEPS, Branch, TraceRow, read_branch, trace_rows

DEEPEST_INDENT = 10
TOOK_CELLS = 7


class TraceScreen(FullScreen, HasSelection):
    crumb = "Trace"
    BINDINGS = [
        key("space", "fold", "fold", "Fold or unfold this workflow", show=True),
        key("right,l", "unfold(True)", "unfold", "Unfold this workflow"),
        key("left,h", "unfold(False)", "fold up", "Fold this workflow, or go to the one it belongs to"),
        key("e", "next_error", "error", "Go to the next error", show=True),
        key("s", "slowest", "slowest", "Go to the slowest step, then the next slowest", show=True),
        key("plus,equals_sign", "zoom(0.5)", "zoom", "Zoom in on the row under the cursor", show=True),
        key("minus", "zoom(2)", "zoom out", "Zoom out"),
        key("slash", "search", "search", "Search the names and IDs of the unfolded rows", show=True),
        key("n", "next_match(1)", "next match", "Go to the next match"),
        key("N", "next_match(-1)", "previous match", "Go to the previous match"),
    ]

    def __init__(self, session: Session, workflow_id: str) -> None:
        self.table: RowTable[TraceRow] = RowTable((), lambda row: row.key, session.clock)
        self._root = workflow_id
        self._branches: dict[str, Branch] = {}
        self._unfolded = {workflow_id}
        self._visible_share = 1.0  # of the whole axis that is in view
        self._whole = self._axis = Axis(0, 1)
        self._gaps: dict[str, list[BarSpan]] = {}  # in which nothing ran, by unfolded workflow
        self._search_text = ""
        self._last_slow, self._longest_name = -1, 0
        self._after_read: Callable[[], object] | None = None  # called when the current read finishes
        self._panel = Panel(self.table)
        self._status, self.table.needs = Bar(), self._panel.limit
        super().__init__(session, self._panel, self._status, focus=self.table)
        self._poller = Poller(self, session, self._fail, repeat=partial(self._read, again=True))
        self.table.opened, self.table.moved = self._open, self._draw_axis

    def on_mount(self) -> None:
        self._panel.set_title("Trace", self._root, [Piece(LEGEND, Tone.MUTED)])
        self._read()

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw_axis)

    def selected(self) -> CursorSelection | None:
        row = self.table.row
        step = row.line.step.function_id if row and row.line else None
        return select_workflow(row.workflow, step=step) if row else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "trace" and super().check_action(action, parameters)

    def _read(self, *, again: bool = False) -> None:
        """Read the unfolded workflows whose steps are not all loaded. With `again`, also those that may
        have changed.
        """

        def is_due(branch: Branch | None) -> bool:
            return not branch or (branch.more and not branch.cut_short) or (again and branch.may_change)

        due = {each: self._branches.get(each) for each in self._unfolded if is_due(self._branches.get(each))}

        def read(db: Database) -> dict[str, Branch]:
            return {each: read_branch(db, each, known) for each, known in due.items()}

        if due or again:
            self._poller.start(read, self._take)

    def _take(self, branches: dict[str, Branch]) -> None:
        if branches:
            self._branches |= branches
            self._show()
            self._read()
        then, self._after_read = self._after_read, None
        if then:
            then()

    def _fail(self, error: InspectorError) -> None:
        self._unfolded &= {self._root, *self._branches}
        self.table.show_failure(error)

    def _show(self) -> None:
        rows = trace_rows(self._branches[self._root].workflow, self._branches, self._unfolded)
        now = self.session.clock().now
        axes = [Axis.of(row.workflow, now) for row in rows if not row.line]
        last = last_step_at(row.line for row in rows if row.line)
        start, end = axes[0].start, max(last, *(axis.end for axis in axes))
        scale = TimeScale.around([each for row in rows for each in _work_of(row, now)], start, end)
        self._whole = Axis(scale.position(start), scale.position(end), scale)
        unfolded = (self._branches.get(row.workflow.id) for row in rows if row.unfolded)
        self._gaps = {it.workflow.id: unexplained_gaps(it.lines, it.workflow, now) for it in unfolded if it}
        extra = [f"{NOTHING_RAN} nothing ran"] * any(self._gaps.values())
        extra += [f"{SHORTENED} shortened"] * bool(scale.shortened)
        self._panel.set_title(
            "Trace", self._root, [Piece("  ".join([*extra, LEGEND]), Tone.MUTED, shrinks=True)]
        )
        self._longest_name = max(len(_name(row, Clock(now)).text) for row in rows)
        self.table.show(rows)
        if any(branch.cut_short for branch in self._branches.values()):
            self.table.show_notice(f"Only the first {MOST_STEPS:,} steps of a workflow are traced.")
        self._draw_axis()

    def _draw_axis(self) -> None:
        """Update the time axis, the columns and the status line. The axis pans only on a zoom or to reach
        the selected row.
        """
        row, whole, clock = self.table.row, self._whole, self.session.clock()
        if row is None:
            return
        length, start = whole.length * self._visible_share, self._axis.start
        scale = whole.scale
        stretches = [(scale.position(it.start), scale.position(it.end)) for it in row.stretches(clock.now)]
        zoomed = abs(length - self._axis.length) > 0.5
        if stretches and (zoomed or stretches[-1][1] < start or stretches[0][0] > start + length):
            start = stretches[0][0] - length / 10
        start = max(min(start, whole.end - length), whole.start)
        self._axis = Axis(start, start + length, scale)
        names = max(min(self.table.room * 3 // 5, self._longest_name), 10)
        width = max(self.table.room - names - TOOK_CELLS - 9, 4)
        first, last = (
            f"+{span(round(scale.time(at) - scale.time(whole.start)))}" for at in (start, start + length)
        )
        self.table.set_columns(
            (
                Column(
                    "",
                    lambda row, clock: (
                        step_glyph(row.line, clock) if row.line else status_glyph(row.workflow.true_status)
                    ),
                ),
                Column("".ljust(names), _name, least=names, most=names),
                Column("TOOK".rjust(TOOK_CELLS), _took, least=TOOK_CELLS, most=TOOK_CELLS, right=True),
                Column(first + last.rjust(width - len(first)), partial(self._bar, width), most=width),
            )
        )
        said = (
            step_result(row.line, clock)
            if row.line
            else Toned(f"{row.workflow.id} {row.workflow.true_status}")
        )
        self._status.show([Piece(said.text, said.tone, shrinks=True)], self._gap_note(row, clock))

    def _gap_note(self, row: TraceRow, clock: Clock) -> list[Piece]:
        """Return a "nothing ran for …" note on the idle time just before a step, or in total for a
        workflow row.
        """
        gaps, starts = self._gaps.get(row.workflow.id, []), {each.start for each in row.stretches(clock.now)}
        length = sum(gap.end - gap.start for gap in gaps if not row.line or gap.end in starts)
        text = f"nothing ran for {span(length)}{' before it' if row.line else ''}"
        return [Piece(text, Tone.WARN)] if length else []

    def _bar(self, width: int, row: TraceRow, clock: Clock) -> Toned:
        if row.line:
            return step_bar(row.line, row.workflow, self._axis, clock.now, width)
        spans = [*row.stretches(clock.now), *self._gaps.get(row.workflow.id, ())]
        return Toned(self._axis.draw(spans, width), Tone.BAD if row.failed else Tone.MUTED)

    def _open(self, row: TraceRow) -> None:
        value = row.line and (row.line.step.error or row.line.step.output)
        if row.line and value:
            step = row.line.step
            self.session.go(routes.ShowValue(step.name, value, f"{row.workflow.id}.step-{step.function_id}"))
        else:
            self.session.go(routes.ShowWorkflow(row.workflow.id))

    def _go_to_next(self, wanted: Callable[[TraceRow], bool], direction: int, otherwise: str) -> None:
        if not self.table.go_to_next(wanted, direction):
            self.session.say(otherwise)

    def action_fold(self) -> None:
        if row := self.table.row:
            self.action_unfold(not row.line and not row.unfolded)

    def action_unfold(self, unfold: bool) -> None:
        row = self.table.row
        if row is None:
            return
        if not row.line and row.unfolded != unfold:
            self._unfolded ^= {row.workflow.id}
            self._show()
            self._read()
        elif not unfold and row.depth:
            self.table.go_to_next(lambda above: above.depth < row.depth, -1)

    def action_next_error(self) -> None:
        """Go to the next failed row. A failed child under the cursor is unfolded first, since its error
        is inside.
        """
        row = self.table.row
        if row and row.failed and not row.line and not row.unfolded:
            self.action_unfold(True)
            if row.workflow.id not in self._branches:
                self._after_read = self.action_next_error
                return
        self._go_to_next(lambda row: row.failed, 1, "No failure in the unfolded rows.")

    def action_slowest(self) -> None:
        now, rows = self.session.clock().now, self.table.rows
        working = [
            index
            for index, row in enumerate(rows)
            if row.took(now) is not None and not (row.line.waits if row.line else row.unfolded)
        ]
        working.sort(key=lambda index: -(rows[index].took(now) or 0))
        if working:
            again = self.table.cursor == self._last_slow and self._last_slow in working
            self._last_slow = working[(working.index(self._last_slow) + 1) % len(working) if again else 0]
            self.table.go_to(self._last_slow)
        else:
            self.session.say("No step has recorded its times.")

    def action_zoom(self, by: float) -> None:
        """Multiply the visible share of the time axis by `by`."""
        self._visible_share = min(max(self._visible_share * by, 10 / self._whole.length), 1)
        self._draw_axis()

    def action_search(self) -> None:
        def search(text: str) -> None:
            self._search_text = text.casefold()
            self.action_next_match(1)

        self.session.go(routes.AskText("Search the trace", search))

    def action_next_match(self, direction: int) -> None:
        clock = self.session.clock()
        if self._search_text:
            self._go_to_next(
                lambda row: self._search_text in _name(row, clock).text.casefold(),
                direction,
                f"No unfolded row matches {self._search_text}.",
            )


def _work_of(row: TraceRow, now: int) -> list[tuple[float, float]]:
    """Return the time intervals in which a row ran: a step's unless it is a wait, or a folded workflow's."""
    glyphs = () if row.unfolded else (WORKING, WHOLE)
    return [(each.start, each.end) for each in row.stretches(now) if each.glyph in glyphs]


def _name(row: TraceRow, _: Clock) -> Toned:
    indent = "  " * min(row.depth, DEEPEST_INDENT)
    if row.line:
        return Toned(f"{indent}{row.line.step.function_id} {step_name(row.line).text}")
    return Toned(f"{indent}{'▾' if row.unfolded else '▸'} {row.workflow.name} {row.workflow.id}", Tone.STRONG)


def _took(row: TraceRow, clock: Clock) -> Toned:
    return Toned((span if row.line else lifetime)(row.took(clock.now)), Tone.MUTED)
