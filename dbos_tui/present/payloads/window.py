"""The visible part of a laid-out payload, with its cursor, folds and search.

Positions count from the top line and the cursor, never from the payload's beginning, so no key and no
resize costs more than a screenful whatever the payload's size.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from rich.cells import chop_cells

from dbos_tui.payloads.notation import quote
from dbos_tui.present.payloads.lines import PayloadLines, RowKind, fold_case
from dbos_tui.text.safe import safe, width_of

_HANGING = 2
_CODE_KINDS = (RowKind.CODE, RowKind.STRING, RowKind.HEADING, RowKind.FRAME)


class LinePosition(NamedTuple):
    """The position of a screen line: a row of the payload, and which of its wrapped lines."""

    row: int
    part: int = 0  # which of the lines that the row wraps to


class ScreenLine(NamedTuple):
    """One screen line, which shows `text[start:end]` of a row."""

    place: LinePosition
    indent: int
    text: str  # of the whole row
    start: int
    end: int


@lru_cache(maxsize=1024)
def _breaks(text: str, first_width: int, later_width: int) -> tuple[int, ...]:
    """Return the offsets at which a row's wrapped lines start, followed by the end of the last."""
    breaks = [0]
    width = first_width
    while True:
        start = breaks[-1]
        ahead = text[start : start + 4 * width]
        fitting = len(ahead if width_of(ahead) <= width else chop_cells(ahead, width)[0] or ahead[0])
        if start + fitting >= len(text):
            return (*breaks, len(text))
        after_space = ahead.rfind(" ", 0, fitting + 1) + 1  # a space may hang over the edge
        word = ahead[after_space:].partition(" ")[0]
        # A word too long for any line may as well start on this one.
        breaks.append(start + (after_space if after_space and width_of(word) <= later_width else fitting))
        if breaks[-1] == len(text):
            return tuple(breaks)
        width = later_width


class Window:
    """A scrollable view of `PayloadLines`, with a cursor, folds and search."""

    def __init__(self, sheet: PayloadLines, width: int = 80, height: int = 24, *, wrap: bool = True) -> None:
        self.sheet = sheet
        self.width, self.height, self.wrap = max(width, 4), max(height, 1), wrap
        self.top = self.cursor = LinePosition(0)
        self.left = 0  # cells scrolled out of sight, when not wrapping
        self.query = self.needle = ""  # as typed, and as the sheet would spell it
        self.match: int | None = None  # offset in the sheet of the match last gone to
        self._all_folded = False
        self._toggled = set(sheet.folded_at_first)

    def reshape(self, width: int, height: int, *, wrap: bool) -> None:
        """Change the size or the wrapping, and keep the cursor in view."""
        self.width, self.height, self.wrap = max(width, 4), max(height, 1), wrap
        self.left = 0 if wrap else self.left
        self._scroll_to_cursor()

    def line(self, place: LinePosition) -> ScreenLine:
        text, first_indent, later_indent, breaks = self._wrapped(place.row)
        indent = later_indent if place.part else first_indent
        return ScreenLine(place, indent, text, breaks[place.part], breaks[place.part + 1])

    def lines(self) -> list[ScreenLine]:
        """Return the lines that are on screen."""
        return [self.line(place) for place in islice(self._walk(self.top, 1), self.height)]

    def count_lines(self, most: int) -> int:
        """Return the number of lines that the whole value takes, counting no further than `most`."""
        return sum(1 for _ in islice(self._walk(LinePosition(0), 1), most))

    def _wrapped(self, row: int) -> tuple[str, int, int, tuple[int, ...]]:
        """Return a row's text, the indents of its first and later lines, and the offsets at which it
        wraps.
        """
        text, kind = self.sheet.text(row), self.sheet.kind(row)
        if self.is_folded(row):
            text += f" … {self.sheet.closing(row)}".rstrip()
        indent = min(2 * self.sheet.indent(row), self.width // 2)
        later = min(indent + _HANGING, self.width - 2) if kind in _CODE_KINDS else indent
        first = later if kind == RowKind.STRING else indent
        breaks = _breaks(text, self.width - first, self.width - later) if self.wrap else (0, len(text))
        return text, first, later, breaks

    def _last_part(self, row: int) -> LinePosition:
        return LinePosition(row, len(self._wrapped(row)[3]) - 2)

    def _walk(self, place: LinePosition | None, direction: int) -> Iterator[LinePosition]:
        while place is not None:
            yield place
            place = self._after(place) if direction > 0 else self._before(place)

    def _after(self, place: LinePosition) -> LinePosition | None:
        if place < self._last_part(place.row):
            return LinePosition(place.row, place.part + 1)
        row = (self.sheet.end(place.row) if self.is_folded(place.row) else place.row) + 1
        return LinePosition(row) if row < len(self.sheet) else None

    def _before(self, place: LinePosition) -> LinePosition | None:
        if place.part:
            return LinePosition(place.row, place.part - 1)
        return self._last_part(self._visible_row(place.row - 1)) if place.row else None

    def _moved(self, place: LinePosition, lines: int) -> LinePosition:
        *_, reached = islice(self._walk(place, lines), abs(lines) + 1)
        return reached

    def _last(self) -> LinePosition:
        return self._last_part(self._visible_row(len(self.sheet) - 1))

    def _last_top(self) -> LinePosition:
        return self._moved(self._last(), 1 - self.height)

    def _existing(self, place: LinePosition) -> LinePosition:
        """Return the nearest position that still exists after folding or rewrapping."""
        row = self._visible_row(place.row)
        return min(place, self._last_part(row)) if row == place.row else LinePosition(row)

    def _scroll_to_cursor(self) -> None:
        """Scroll the cursor into view, leaving no empty lines below that could be filled."""
        self.cursor = self._existing(self.cursor)
        top = min(self._existing(self.top), self.cursor, self._last_top())
        self.top = max(top, self._moved(self.cursor, 1 - self.height))

    def go_to(self, place: LinePosition) -> None:
        self.cursor, self.match = place, None
        self._scroll_to_cursor()

    def move(self, lines: int) -> None:
        self.go_to(self._moved(self.cursor, lines))

    def go_to_end(self) -> None:
        self.go_to(self._last())

    def page(self, pages: int) -> None:
        lines = pages * max(self.height - 1, 1)
        self.top = self._moved(self.top, lines)
        self.move(lines)

    def scroll(self, lines: int) -> None:
        self._scroll_to(self._moved(self.top, lines))

    def scroll_to_share(self, share: float) -> None:
        """Scroll to a fraction of the payload's length, from 0 to 1."""
        offset = round(min(max(share, 0), 1) * self._offset(self._last_top()))
        self._scroll_to(self._existing(self._place_at(offset)))

    def _scroll_to(self, top: LinePosition) -> None:
        self.top = min(top, self._last_top())
        self.go_to(min(max(self.cursor, self.top), self._moved(self.top, self.height - 1)))

    def shift(self, cells: int) -> None:
        """Scroll sideways by this many cells, no further than the widest visible line."""
        widest = max(line.indent + width_of(line.text) for line in self.lines())
        self.left = max(0, min(self.left + cells, widest - self.width))

    def scrollbar(self) -> tuple[int, int]:
        """Return estimates of the lines above the window and of all hidden lines. Both ends are exact."""
        last_top = self._last_top()
        if last_top == LinePosition(0):
            return 0, 0
        end = max(self._offset(last_top), 1)
        hidden = max(last_top.row + last_top.part, end // self.width if self.wrap else 0)
        return round(hidden * self._offset(self.top) / end), hidden

    def _offset(self, place: LinePosition) -> int:
        return self.sheet.start(place.row) + self.line(place).start

    def _place_at(self, offset: int) -> LinePosition:
        row = self.sheet.row_at(offset)
        column = offset - self.sheet.start(row)
        return LinePosition(row, sum(start <= column for start in self._wrapped(row)[3][1:-1]))

    def is_folded(self, row: int) -> bool:
        if not self.sheet.folds(row):
            return False
        # Folding everything leaves the outermost value open, or nothing would be left to see.
        outermost = row == 0 and self.sheet.end(0) == len(self.sheet) - 1
        return (row in self._toggled) != (self._all_folded and not outermost)

    def _ancestors(self, row: int) -> Iterator[int]:
        while (row := self.sheet.parent(row)) >= 0:
            yield row

    def _visible_row(self, row: int) -> int:
        """Return the row itself if it is visible, or else the outermost folded row that hides it."""
        return min(filter(self.is_folded, self._ancestors(row)), default=row)

    def toggle(self) -> None:
        """Fold or unfold the cursor's row, or if it has nothing to fold, the block that contains it."""
        row = self.cursor.row
        row = row if self.sheet.folds(row) else self.sheet.parent(row)
        if row >= 0:
            self._toggled ^= {row}
            self.go_to(LinePosition(row))

    def fold_all(self, folded: bool) -> None:
        self._all_folded, self._toggled = folded, set()
        self.go_to(self.cursor)

    def search(self, text: str) -> int:
        """Go to the first match at or after the cursor, and return the number of matches."""
        self.query, self.needle, self.match = text, fold_case(safe(text)), None
        count = self.sheet.count(self.needle) if text else 0
        if text and not count:
            # Inside a string, quotes, backslashes and control characters are written as JSON escapes.
            self.needle = fold_case(safe(quote(text)[1:-1]))
            count = self.sheet.count(self.needle)
        if count:
            self.next_match(1)
        return count

    def next_match(self, direction: int) -> None:
        """Go to the next match, or the previous one if `direction` is negative, wrapping around."""
        sheet, needle = self.sheet, self.needle
        here = self._offset(self.cursor) if self.match is None else self.match
        if direction > 0:
            found = sheet.find(needle, here if self.match is None else here + len(needle))
            found = found if found >= 0 else sheet.find(needle, 0)
        else:
            found = sheet.find_before(needle, here)
            found = found if found >= 0 else sheet.find_before(needle, sheet.characters)
        if needle and found >= 0:
            self._show_match(found)

    def _show_match(self, offset: int) -> None:
        row = self.sheet.row_at(offset)
        self._toggled ^= set(filter(self.is_folded, self._ancestors(row)))
        place = self._place_at(offset)
        if place not in islice(self._walk(self._existing(self.top), 1), self.height):
            self.top = self._moved(place, -(self.height // 2))
        self.go_to(place)
        self.match = offset
        if not self.wrap:
            line = self.line(place)
            column = line.indent + width_of(line.text[: offset - self.sheet.start(row)])
            self.left = 0 if column + len(self.needle) <= self.width else max(column - self.width // 3, 0)

    def matches(self, line: ScreenLine) -> Iterator[tuple[int, int, bool]]:
        """Yield the start and end of each search match in the line's row, and whether it is the current
        one.
        """
        if not self.needle:
            return
        length, first = len(self.needle), self.sheet.start(line.place.row)
        last = self.sheet.start(line.place.row + 1)
        offset = first - length + 1
        while (offset := self.sheet.find(self.needle, offset, last + length - 1)) >= 0:
            yield max(offset - first, 0), min(offset + length, last) - first, offset == self.match
            offset += length
