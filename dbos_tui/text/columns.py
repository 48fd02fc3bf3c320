"""Table columns, declared once for the command line and the TUI, and fitted to a width."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from enum import StrEnum
from typing import Generic, NamedTuple, TypeVar

from dbos_tui.model.times import full_time
from dbos_tui.text import units
from dbos_tui.text.safe import clip, clip_middle, pad, safe, width_of

RowT = TypeVar("RowT")

GAP = 2
NAME_CELLS = 48  # a column that may be wider than this holds prose or IDs, which are cut before names
WIDEST = 200


class Tone(StrEnum):
    """The meaning of a text's colour. The words or glyphs always carry that meaning too."""

    PLAIN = "plain"
    MUTED = "muted"
    GOOD = "good"
    BAD = "bad"
    WARN = "warn"
    BUSY = "busy"
    STRONG = "strong"


class Toned(NamedTuple):
    """A text with the tone to colour it in."""

    text: str
    tone: Tone = Tone.PLAIN


@dataclass(frozen=True)
class Clock:
    """The current time and zone, for formatting times. The default zone is the local one."""

    now: int
    zone: tzinfo | None = None

    def short(self, ms: int | None) -> str:
        return "" if ms is None else units.short_time(ms, self.now, self.zone)

    def full(self, ms: int) -> str:
        return full_time(ms, self.zone)


@dataclass(frozen=True)
class Column(Generic[RowT]):
    """A table column: its title, how to get a row's cell, and how it may be resized."""

    title: str
    value: Callable[[RowT, Clock], str | Toned]
    least: int = 0  # how far it may be squeezed; 0 is not at all
    most: int = NAME_CELLS  # one that may be squeezed also grows past this, into spare room
    drop_priority: int = 0  # without room, the highest is dropped first; 0 is never dropped
    right: bool = False
    keep_end: bool = False  # cut the middle, as for IDs
    abbreviate: Callable[[str], str] | None = None  # for the TUI, where the whole text is a key away

    def abbreviated(self) -> "Column[RowT]":
        """Return the column as the TUI shows it."""
        if not (shorten := self.abbreviate):
            return self

        def value(row: RowT, clock: Clock) -> Toned:
            text, tone = self.cell(row, clock)
            return Toned(shorten(text), tone)

        return replace(self, value=value, abbreviate=None)

    def cell(self, row: RowT, clock: Clock) -> Toned:
        value = self.value(row, clock)
        return Toned(value) if isinstance(value, str) else value

    def fitted(self, text: str, width: int) -> str:
        """Return the text clipped and padded to exactly `width` cells."""
        return pad((clip_middle if self.keep_end else clip)(text, width), width, right=self.right)


def natural_widths(columns: Sequence[Column[RowT]], rows: Sequence[RowT], clock: Clock) -> list[int]:
    """Return the width that each column needs for these rows. An empty column that may be dropped gets 0."""
    widths = []
    for column in columns:
        most = max(column.most, WIDEST) if column.least else column.most
        needed = max((width_of(safe(column.cell(row, clock).text[:most])) for row in rows), default=0)
        unused = rows and not needed and column.drop_priority
        widths.append(0 if unused else max(min(needed, most), width_of(column.title)))
    return widths


def fit_widths(columns: Sequence[Column[RowT]], natural: Sequence[int], room: int) -> list[int]:
    """Return column widths that fit in `room`.

    Optional columns are dropped first (width 0), then prose is narrowed, and names last.
    """
    places = range(len(columns))
    widths = [min(natural[at], max(columns[at].most, width_of(columns[at].title))) for at in places]
    least = [min(columns[at].least or widths[at], widths[at]) for at in places]
    names = {at for at in places if columns[at].most <= NAME_CELLS and not columns[at].drop_priority}

    def fair_width(at: int) -> int:
        if columns[at].drop_priority or columns[at].keep_end:
            return least[at]
        return widths[at] if at in names else min(widths[at], max(least[at], room // 3))

    def total(each: Iterable[int]) -> int:
        return sum(width + GAP for width in each if width) - GAP

    for at in sorted(places, key=lambda at: -columns[at].drop_priority):
        if columns[at].drop_priority and total(map(fair_width, places)) > room:
            widths[at] = least[at] = 0
    while total(widths) > room and (slack := [at for at in places if widths[at] > least[at]]):
        widths[max(slack, key=lambda at: (at not in names, widths[at]))] -= 1
    while total(widths) < room and (cut := [at for at in places if 0 < widths[at] < natural[at]]):
        widths[max(cut, key=lambda at: (at in names, -widths[at]))] += 1
    return widths


def fact_lines(facts: Iterable[tuple[str, str]], indent: str = "") -> list[str]:
    """Format label and value pairs as aligned, terminal-safe lines."""
    pairs = [(safe(label), safe(text)) for label, text in facts]
    width = max((width_of(label) for label, _ in pairs), default=0)
    return [f"{indent}{pad(label, width)}  {text}" for label, text in pairs]
