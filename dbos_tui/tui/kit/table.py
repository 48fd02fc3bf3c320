"""A table widget that draws only the visible lines, so its cost does not depend on the number of rows."""

from collections.abc import Callable, Container, Sequence
from typing import Generic, NamedTuple, TypeVar

from rich.segment import Segment
from textual import events
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from dbos_tui.model.errors import InspectorError, Unreachable, Unsupported
from dbos_tui.text.columns import GAP, Clock, Column, Tone, Toned, fit_widths, natural_widths
from dbos_tui.text.wrapping import sentence, wrapped
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.themes import theme_styles

RowT = TypeVar("RowT")

GUTTER = 2  # the cursor and the mark, which do not depend on colour
SCROLL_BAR = 1
WHEEL_ROWS = 3
MAX_NOTICE_LINES = 4


class _Line(NamedTuple):
    cells: tuple[Toned, ...] = ()
    cursor: bool = False
    focused: bool = False
    marked: bool = False
    thumb: bool = False


class RowTable(Widget, Generic[RowT], can_focus=True):
    """A scrolling table whose cursor stays on the same row, by key, when the rows change.

    Its owner sets the callbacks. They are direct calls, so they finish before the next key is handled.
    """

    BINDINGS = [
        key("j,down", "move(1)", "down", "Move down"),
        key("k,up", "move(-1)", "up", "Move up"),
        key("pagedown", "page(1)", "page down", "Move down a page"),
        key("pageup", "page(-1)", "page up", "Move up a page"),
        key("g,home", "jump(False)", "first", "Go to the first row"),
        key("G,end", "jump(True)", "last", "Go to the last row"),
        key("enter", "open", "open", "Open what is under the cursor", show=True),
    ]

    def __init__(
        self,
        columns: Sequence[Column[RowT]],
        row_key: Callable[[RowT], str],
        clock: Callable[[], Clock] = lambda: Clock(0),
        *,
        empty: str = "Loading…",
        header: bool = True,
    ) -> None:
        super().__init__()
        self.columns = [column.abbreviated() for column in columns]
        self.key = row_key
        self.rows: list[RowT] = []
        self.cursor = self.top = 0
        self.holds_still = False  # new rows at the top then stay out of view
        self.marked: Container[str] = ()
        self.empty = empty
        self.opened: Callable[[RowT], object] | None = None
        self.moved: Callable[[], object] = lambda: None  # called when the cursor changes row
        self.scrolled: Callable[[], object] = lambda: None
        self.jumped: Callable[[bool], object] = lambda to_end: None
        # Called with the lines that the table needs, or with None while it is loading.
        self.needs: Callable[[int | None], object] = lambda lines: None
        self._clock = clock
        self._has_header = header
        self._notice, self._failed = "", False
        self._natural: list[int] = []
        self._widths: list[int] = []
        self._cells: dict[int, tuple[Toned, ...]] = {}  # fitted, by row index
        self._lines: list[_Line] = []
        self._strips: dict[_Line, Strip] = {}

    @property
    def row(self) -> RowT | None:
        """Return the row under the cursor, or None if the table is empty."""
        return self.rows[self.cursor] if self.rows else None

    @property
    def bottom(self) -> int:
        """Return the index just past the last row that fits on screen."""
        return self.top + self._page_rows

    @property
    def room(self) -> int:
        """Return the width available to the columns, in cells."""
        return self.size.width - GUTTER - SCROLL_BAR

    @property
    def takes_keys(self) -> bool:
        """Return whether keys move this table's cursor now."""
        return self.has_focus

    @property
    def shows_cursor(self) -> bool:
        return True

    @property
    def _page_rows(self) -> int:
        return max(self.size.height - self._has_header - len(self._notice_lines()), 1)

    def clear(self, empty: str | None = None) -> None:
        """Remove all rows, and optionally change the text that an empty table shows."""
        self.empty, self._natural = empty or self.empty, []
        self.show([])

    def show(self, rows: Sequence[RowT], *, at_end: bool = False) -> None:
        """Replace the rows, keeping the cursor on the same row, or with `at_end` moving it to the last.

        That row also keeps its place on screen, unless the table is scrolled to the top.
        """
        was = self._cursor_key()
        line = self.cursor - self.top
        self.rows, self._notice, self._failed = list(rows), "", False
        found = self.index_of(was)
        self.cursor = max(
            min(len(rows) if at_end else self.cursor if found is None else found, len(rows) - 1), 0
        )
        if self.top or self.holds_still or self.cursor >= 2 * self._page_rows:
            self.top = self.cursor - line
        self.redraw()
        if bool(rows) != (was is not None):
            self.refresh_bindings()
        if self._cursor_key() != was:
            self.moved()

    def show_failure(self, error: InspectorError) -> None:
        """Show why a read failed, keeping the rows. An outage is left to the banner."""
        self._failed = True
        if isinstance(error, Unreachable):
            self._notice = "" if self.rows else "Waiting for the database."
        else:
            self._notice = sentence(str(error)) + ("" if isinstance(error, Unsupported) else " Trying again.")
        self._repaint()

    def show_notice(self, text: str) -> None:
        """Show a warning above the rows, until they are next replaced."""
        self._notice = text
        self._repaint()

    def index_of(self, wanted: str | None) -> int | None:
        if wanted is None:
            return None
        return next((index for index, row in enumerate(self.rows) if self.key(row) == wanted), None)

    def go_to(self, index: int) -> None:
        was, self.cursor = self.cursor, max(min(index, len(self.rows) - 1), 0)
        self._repaint()
        self.scrolled()
        if self.cursor != was:
            self.moved()

    def go_to_key(self, wanted: str) -> None:
        if (index := self.index_of(wanted)) is not None:
            self.go_to(index)

    def go_to_next(self, wanted: Callable[[RowT], bool], direction: int) -> bool:
        """Move the cursor to the next wanted row in this direction, wrapping around. Return False if
        there is none.
        """
        count = len(self.rows)
        ahead = ((self.cursor + direction * step) % count for step in range(1, count + 1))
        found = next((index for index in ahead if wanted(self.rows[index])), None)
        if found is not None:
            self.go_to(found)
        return found is not None

    def set_columns(self, columns: Sequence[Column[RowT]]) -> None:
        self.columns, self._natural = [column.abbreviated() for column in columns], []
        self.redraw()

    def redraw(self) -> None:
        """Recompute the cells of the visible rows, and repaint those that changed."""
        self._cells.clear()
        self._repaint()

    def _cursor_key(self) -> str | None:
        return self.key(self.rows[self.cursor]) if self.rows else None

    def _notice_lines(self) -> list[str]:
        return wrapped(self._notice, self.room)[:MAX_NOTICE_LINES] if self._notice else []

    def _repaint(self) -> None:
        height, page = self.size.height, self._page_rows
        if not height:
            return
        self.top = max(min(self.top, self.cursor, len(self.rows) - page), self.cursor - page + 1, 0)
        lines = [_Line((Toned(text, Tone.WARN),)) for text in self._notice_lines()]
        if self.rows:
            lines += self._row_lines(range(self.top, min(self.top + page, len(self.rows))))
        elif not self._failed:
            lines += [_Line((Toned(text, Tone.MUTED),)) for text in wrapped(self.empty, self.room)]
        is_loading = not (self.rows or self._notice) and "…" in self.empty
        self.needs(None if is_loading else len(lines) + max(len(self.rows) - page, 0))
        lines = (lines + [_Line()] * height)[:height]
        before, self._lines = self._lines, lines
        changed = [y for y, line in enumerate(lines) if y >= len(before) or before[y] != line]
        if changed:
            self._strips = {line: self._strips[line] for line in lines if line in self._strips}
            self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))

    def _row_lines(self, visible: range) -> list[_Line]:
        self._fit(visible)
        titles = self._fitted([Toned(column.title, Tone.MUTED) for column in self.columns])
        lines = [_Line(titles)] if self._has_header else []
        total, focused = len(self.rows), self.takes_keys
        length = max(len(visible) ** 2 // total, 1) if total > len(visible) else 0
        start = self.top + (len(visible) - length) * self.top // max(total - len(visible), 1)
        for index in visible:
            here = index == self.cursor and self.shows_cursor
            marked = self.key(self.rows[index]) in self.marked
            lines.append(
                _Line(self._cells[index], here, here and focused, marked, 0 <= index - start < length)
            )
        return lines

    def _fit(self, visible: range) -> None:
        """Compute column widths and cells for the visible rows. Columns only widen, so they hold still
        while scrolling.
        """
        new = [index for index in visible if index not in self._cells]
        if not new:
            return
        clock = self._clock()
        needed = natural_widths(self.columns, [self.rows[index] for index in new], clock)
        self._natural = list(map(max, needed, self._natural or needed))
        widths = fit_widths(self.columns, self._natural, self.room)
        kept = self._cells if widths == self._widths else {}
        self._widths = widths
        self._cells = {index: kept.get(index) or self.cells_of(self.rows[index], clock) for index in visible}

    def cells_of(self, row: RowT, clock: Clock) -> tuple[Toned, ...]:
        return self._fitted([column.cell(row, clock) for column in self.columns])

    def _fitted(self, cells: Sequence[Toned]) -> tuple[Toned, ...]:
        """Return the cells padded or clipped to their columns.

        Neighbours of one tone are joined, since each piece costs the terminal an escape sequence.
        """
        pieces: list[Toned] = []
        for column, (text, tone), width in zip(self.columns, cells, self._widths, strict=True):
            if width:
                text = column.fitted(text, width) + " " * GAP
                if pieces and (pieces[-1].tone is tone or text.isspace()):
                    pieces[-1] = Toned(pieces[-1].text + text, pieces[-1].tone)
                else:
                    pieces.append(Toned(text, tone))
        return tuple(pieces)

    def render_line(self, y: int) -> Strip:
        line = self._lines[y] if y < len(self._lines) else _Line()
        if line not in self._strips:
            self._strips[line] = self._strip(line)
        return self._strips[line]

    def _strip(self, line: _Line) -> Strip:
        styles, base = theme_styles(self.app), self.rich_style
        over = styles.cursor if line.focused else styles.resting_cursor if line.cursor else None
        gutter = ("▌" if line.cursor else " ") + ("•" if line.marked else " ")
        cells = (Toned(gutter, Tone.BUSY), *line.cells)
        body = Strip([Segment(text, base + styles.tones[tone] + over) for text, tone in cells])
        thumb = Strip([Segment("▐" if line.thumb else " ", base + styles.tones[Tone.MUTED])], 1)
        return body.adjust_cell_length(max(self.size.width - SCROLL_BAR, 0), base + over) + thumb

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips = {}

    def on_resize(self) -> None:
        self._strips = {}
        self.redraw()
        self.scrolled()

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self._repaint()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "open" or bool(self.opened and self.rows)

    def action_move(self, rows: int) -> None:
        self.go_to(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        self.top += pages * self._page_rows
        self.go_to(self.cursor + pages * self._page_rows)

    def action_jump(self, to_end: bool) -> None:
        self.jumped(to_end)
        self.go_to(len(self.rows) if to_end else 0)

    def action_open(self) -> None:
        if self.opened and self.rows:
            self.opened(self.rows[self.cursor])

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        line = offset.y - self._has_header - len(self._notice_lines()) if offset else -1
        if line >= 0 and self.top + line < len(self.rows):
            self.go_to(self.top + line)
            if event.chain == 2:
                self.action_open()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.action_move(WHEEL_ROWS)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.action_move(-WHEEL_ROWS)
