"""Rows of safe text with their nesting, stored so that millions of them stay cheap to hold and search."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from itertools import accumulate, islice

from dbos_tui.model.values import Value
from dbos_tui.text.safe import safe

MAX_ROWS = 5_000_000
MAX_INDENT = 32
# Longer text goes on in the next row, so wrapping or highlighting a row always takes little time.
ROW_CHARS = 2_000
_SHORT_CHARS = ROW_CHARS // 6  # fits a row even if every character must be spelled out
_ROWS_AT_ONCE = 10_000
_CHARS_AT_ONCE = 1_000_000
_DEEPEST = 255  # deeper rows do not fold
_CLOSING = 0x80  # marks the bracket that ends a fold, among the kinds


class RowKind(IntEnum):
    """What a row of the payload viewer holds, which decides its style and wrapping."""

    CODE = 0  # a value in notation
    STRING = 1  # the rest of a string that began in an earlier row
    TEXT = 2
    HEADLINE = 3
    HEADING = 4
    FRAME = 5
    NOTE = 6


class TooManyLines(Exception):
    """Raised when a payload needs more than MAX_ROWS rows."""


def fold_case(text: str) -> str:
    """Return the text in lower case, with every character at its original index."""
    return text.replace("İ", "i").lower().replace("ς", "σ")


class PayloadLines:
    """The rows of a laid-out payload. They are added in a worker thread, and only read after `seal`.

    A row can be folded if the rows after it are nested deeper.
    """

    def __init__(self, fenced: bool = False) -> None:
        self.fenced = fenced  # text of several lines stands between fences, and not in a string
        self.values: list[Value] = []  # what each row belongs to
        self.folded_at_first: set[int] = set()
        self._kinds = bytearray()
        self._depths = bytearray()
        self._starts = array("I", [0])
        self._text = ""
        self._unwritten: list[str] = []
        self._waiting: list[str] = []  # the last rows, which join the text many at once
        self._room = min(_ROWS_AT_ONCE, MAX_ROWS)  # for more of them
        self._nesting = self._depth = 0
        self._ends: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._kinds)

    def add(self, kind: int, text: str, value: Value) -> None:
        """Append a row that shows `value`, or several rows if the text is long."""
        if len(text) > _SHORT_CHARS:
            kind, text = self._add_all_but_the_end(kind, text, value)
        if self._room <= 0:
            self._make_room(kind)
        self._room -= 1
        self._kinds.append(kind)
        self._depths.append(self._depth)
        self.values.append(value)
        self._waiting.append(text)

    def _add_all_but_the_end(self, kind: int, text: str, value: Value) -> tuple[int, str]:
        """Split long text into rows, append all but the last, and return the last one's kind and text."""
        pieces = _cut(safe(text))
        last = next(pieces)
        for following in pieces:
            self._make_room(kind)
            self._kinds.append(kind)
            self._depths.append(self._depth)
            self.values.append(value)
            self._starts.append(self._starts[-1] + len(last))
            self._write(last)
            self._room -= 1
            kind, last = RowKind.STRING if kind == RowKind.CODE else kind, following
        return kind, last

    def _make_room(self, kind: int) -> None:
        """Flush the waiting rows. Raise TooManyLines at the limit, unless the next row is a note."""
        self._flush()
        self._room = min(_ROWS_AT_ONCE, MAX_ROWS - len(self))
        if self._room <= 0 and kind != RowKind.NOTE:
            raise TooManyLines

    def _flush(self) -> None:
        rows, self._waiting = self._waiting, []
        if not "".join(rows).isprintable():
            rows = list(map(safe, rows))
        ends = accumulate([len(row) + 1 for row in rows], initial=self._starts[-1])
        self._starts.extend(islice(ends, 1, None))
        self._write("\n".join([*rows, ""]))

    def _write(self, more: str, least: int = _CHARS_AT_ONCE) -> None:
        """Append to the text, in batches of at least `least` characters.

        CPython grows a string in place if only a local names it, so the text is never in memory twice.
        """
        self._unwritten.append(more)
        if self._starts[-1] - len(self._text) >= least:
            text, self._text = self._text, ""
            text += "".join(self._unwritten)
            self._text, self._unwritten = text, []

    def open(self, *, folded: bool = False) -> None:
        """Start a nested block: rows added until `close` are indented, and fold under the last row."""
        self._nesting += 1
        self._depth = self._nesting if self._nesting < _DEEPEST else _DEEPEST
        if folded:
            self.folded_at_first.add(len(self) - 1)

    def close(self, bracket: str = "", value: Value = None) -> None:
        """End the nested block, with a row for its closing bracket if one is given."""
        self._nesting -= 1
        self._depth = self._nesting if self._nesting < _DEEPEST else _DEEPEST
        if bracket:
            self.add(_CLOSING if self._nesting < _DEEPEST else RowKind.CODE, bracket, value)

    def seal(self, source: str = "") -> None:
        """Finish adding rows. If their text equals `source`, share that string to save memory."""
        self._flush()
        self._write("", least=0)
        if source and len(self._text) == len(source) + 1 and self._text.startswith(source):
            self._text = source

    @cached_property
    def _searchable(self) -> str:
        return fold_case(self._text)

    def kind(self, row: int) -> RowKind:
        return RowKind(self._kinds[row] & ~_CLOSING)

    def indent(self, row: int) -> int:
        return min(self._depths[row], MAX_INDENT)

    def folds(self, row: int) -> bool:
        """Return whether the row has nested rows that can be folded under it."""
        return row + 1 < len(self) and self._depths[row + 1] > self._depths[row]

    def parent(self, row: int) -> int:
        """Return the row under which this one is nested, or -1."""
        depth = self._depths[row] - (self._kinds[row] != _CLOSING)
        return self._depths.rfind(depth, 0, row) if depth >= 0 else -1

    def end(self, row: int) -> int:
        """Return the last row that is nested under this one, or the row itself if there is none."""
        if not self.folds(row):
            return row
        if row not in self._ends:
            depth = self._depths[row]
            outside = re.compile(rb"[\x00-\x%02x]" % depth).search(self._depths, row + 1)
            after = outside.start() if outside else len(self)
            closes = outside and self._kinds[after] == _CLOSING and self._depths[after] == depth
            self._ends[row] = after if closes else after - 1
        return self._ends[row]

    @property
    def characters(self) -> int:
        return self._starts[-1]

    def start(self, row: int) -> int:
        """Return the offset in the whole text at which a row starts."""
        return self._starts[row]

    def row_at(self, offset: int) -> int:
        return min(bisect_right(self._starts, offset), len(self)) - 1

    def text(self, row: int) -> str:
        return self._text[self._starts[row] : self._starts[row + 1]].removesuffix("\n")

    def closing(self, row: int) -> str:
        """Return the bracket that closes the block that this row opens, or an empty string."""
        is_code = self.kind(row) in (RowKind.CODE, RowKind.STRING)
        return self.text(self.end(row)) if is_code and self.folds(row) else ""

    def count(self, needle: str) -> int:
        return self._searchable.count(needle)

    def find(self, needle: str, start: int, end: int | None = None) -> int:
        return self._searchable.find(needle, max(start, 0), end)

    def find_before(self, needle: str, offset: int) -> int:
        return self._searchable.rfind(needle, 0, offset)

    def whole_text(self) -> str:
        lines = []
        line_begins = True
        for row, depth in enumerate(self._depths):
            text = self._text[self._starts[row] : self._starts[row + 1]]
            lines.append("  " * min(depth, MAX_INDENT) + text if line_begins else text)
            line_begins = text.endswith("\n")
        return "".join(lines).removesuffix("\n")


def _cut(text: str) -> Iterator[str]:
    """Yield the text in pieces of at most ROW_CHARS, breaking after a space where one is near."""
    start = 0
    while len(text) - start > ROW_CHARS:
        end = text.rfind(" ", start + ROW_CHARS - 40, start + ROW_CHARS) + 1 or start + ROW_CHARS
        yield text[start:end]
        start = end
    yield text[start:]
