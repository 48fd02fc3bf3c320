"""Rows of safe text with their nesting, stored so that millions of them stay cheap to hold and search."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator
from enum import IntEnum
from io import StringIO

from dbos_tui.model.values import Value
from dbos_tui.text.safe import safe

MAX_ROWS = 5_000_000
MAX_INDENT = 32
# Longer text goes on in the next row, so wrapping or highlighting a row always takes little time.
ROW_CHARS = 2_000


class Kind(IntEnum):
    CODE = 0  # a value in notation
    STRING = 1  # the rest of a string that began in an earlier row
    TEXT = 2
    HEADLINE = 3
    HEADING = 4
    FRAME = 5
    NOTE = 6


class TooManyLines(Exception):
    pass


def fold_case(text: str) -> str:
    """Lower case, with every character staying at its index."""
    return text.replace("İ", "i").lower().replace("ς", "σ")


class PayloadLines:
    """Filled in a worker thread, sealed, and from then on only read."""

    def __init__(self, fenced: bool = False) -> None:
        self.fenced = fenced  # text of several lines stands between fences, and not in a string
        self.kinds = bytearray()
        self.depths = bytearray()
        self.values: list[Value] = []  # what each row belongs to
        self.parents = array("i")  # the row that folds each row away, or -1
        self.ends = array("i")  # the last row that each row folds away, or itself
        self.folded_at_first: set[int] = set()
        self._starts = array("q", [0])
        self._written = StringIO()
        self._open = [-1]
        self._text = self._searchable = ""

    def __len__(self) -> int:
        return len(self.kinds)

    def add(self, kind: Kind, text: str, value: Value) -> None:
        text = safe(text)
        if len(text) > ROW_CHARS:
            *leading, text = _cut(text)
            for piece in leading:
                self._add_row(kind, piece, value)
                kind = Kind.STRING if kind is Kind.CODE else kind
        self._add_row(kind, text + "\n", value)

    def _add_row(self, kind: Kind, text: str, value: Value) -> None:
        row = len(self.kinds)
        if row == MAX_ROWS and kind is not Kind.NOTE:
            raise TooManyLines
        self.kinds.append(kind)
        depth = len(self._open) - 1
        self.depths.append(depth if depth < MAX_INDENT else MAX_INDENT)
        self.values.append(value)
        self.parents.append(self._open[-1])
        self.ends.append(row)
        self._starts.append(self._starts[-1] + self._written.write(text))

    def open(self, *, folded: bool = False) -> None:
        """What is added until `close` is indented, and folds under the last row."""
        self._open.append(len(self.kinds) - 1)
        if folded:
            self.folded_at_first.add(self._open[-1])

    def close(self, bracket: str = "") -> None:
        opener = self._open.pop()
        if bracket:
            self._add_row(Kind.CODE, bracket + "\n", self.values[opener])
            self.parents[-1] = opener
        self.ends[opener] = len(self.kinds) - 1

    def seal(self) -> None:
        self._text = self._written.getvalue()
        self._written.close()
        self._searchable = fold_case(self._text)

    @property
    def characters(self) -> int:
        return len(self._text)

    def start(self, row: int) -> int:
        return self._starts[row]

    def row_at(self, offset: int) -> int:
        return min(bisect_right(self._starts, offset), len(self)) - 1

    def text(self, row: int) -> str:
        return self._text[self._starts[row] : self._starts[row + 1]].removesuffix("\n")

    def closing(self, row: int) -> str:
        """The bracket that ends what the row opens, if there is one."""
        end = self.ends[row]
        return self.text(end) if end > row and self.kinds[row] in (Kind.CODE, Kind.STRING) else ""

    def count(self, needle: str) -> int:
        return self._searchable.count(needle)

    def find(self, needle: str, start: int, end: int | None = None) -> int:
        return self._searchable.find(needle, max(start, 0), end)

    def find_before(self, needle: str, offset: int) -> int:
        return self._searchable.rfind(needle, 0, offset)

    def whole_text(self) -> str:
        lines = []
        line_begins = True
        for row, depth in enumerate(self.depths):
            text = self._text[self._starts[row] : self._starts[row + 1]]
            lines.append("  " * depth + text if line_begins else text)
            line_begins = text.endswith("\n")
        return "".join(lines).removesuffix("\n")


def _cut(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > ROW_CHARS:
        end = text.rfind(" ", start + ROW_CHARS - 40, start + ROW_CHARS) + 1 or start + ROW_CHARS
        yield text[start:end]
        start = end
    yield text[start:]
