"""Table columns, declared once for the command line and the TUI, and fitted to a width."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from enum import StrEnum
from typing import Generic, NamedTuple, TypeVar

from dbos_tui.model.times import full_time
from dbos_tui.text import units
from dbos_tui.text.safe import clip, clip_middle, pad, safe, width_of

RowT = TypeVar("RowT")

GAP = 2


class Tone(StrEnum):
    """What a colour would say. The words or glyphs always say it too."""

    PLAIN = "plain"
    MUTED = "muted"
    GOOD = "good"
    BAD = "bad"
    WARN = "warn"
    BUSY = "busy"
    STRONG = "strong"


class Toned(NamedTuple):
    text: str
    tone: Tone = Tone.PLAIN


@dataclass(frozen=True)
class Clock:
    """What times on screen are relative to. No `zone` means the local one."""

    now: int
    zone: tzinfo | None = None

    def short(self, ms: int | None) -> str:
        return "" if ms is None else units.short_time(ms, self.now, self.zone)

    def full(self, ms: int) -> str:
        return full_time(ms, self.zone)


@dataclass(frozen=True)
class Column(Generic[RowT]):
    title: str
    value: Callable[[RowT, Clock], str | Toned]
    least: int = 0  # how far it may be squeezed; 0 is not at all
    most: int = 48
    yields: int = 0  # the highest go first when there is no room; 0 never does
    right: bool = False
    keep_end: bool = False  # cut the middle, as for IDs

    def cell(self, row: RowT, clock: Clock) -> Toned:
        value = self.value(row, clock)
        return Toned(value) if isinstance(value, str) else value

    def fitted(self, text: str, width: int) -> str:
        return pad((clip_middle if self.keep_end else clip)(text, width), width, right=self.right)


def natural_widths(columns: Sequence[Column[RowT]], rows: Sequence[RowT], clock: Clock) -> list[int]:
    """What each column needs for these rows. One that may yield needs nothing when it is empty."""
    widths = []
    for column in columns:
        needed = max((width_of(safe(column.cell(row, clock).text[: column.most])) for row in rows), default=0)
        unused = rows and not needed and column.yields
        widths.append(0 if unused else max(min(needed, column.most), width_of(column.title)))
    return widths


def fit_widths(columns: Sequence[Column[RowT]], natural: Sequence[int], room: int) -> list[int]:
    """Widths within `room`: lesser columns give way (width 0), then the widest are squeezed."""
    widths = list(natural)
    least = [min(column.least or width, width) for column, width in zip(columns, natural, strict=True)]

    def total(each: Sequence[int]) -> int:
        return sum(width + GAP for width in each if width) - GAP

    for index in sorted(range(len(columns)), key=lambda index: -columns[index].yields):
        if columns[index].yields and total(least) > room:
            widths[index] = least[index] = 0
    for _ in range(total(widths) - room):
        slack = [index for index, width in enumerate(widths) if width > least[index]]
        if not slack:
            break
        widths[max(slack, key=lambda index: widths[index] - least[index])] -= 1
    return widths


def fact_lines(facts: Iterable[tuple[str, str]], indent: str = "") -> list[str]:
    pairs = [(safe(label), safe(text)) for label, text in facts]
    width = max((width_of(label) for label, _ in pairs), default=0)
    return [f"{indent}{pad(label, width)}  {text}" for label, text in pairs]
