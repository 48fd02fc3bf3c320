"""Charts over time, drawn as lines of text for the command line and the TUI."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby

from dbos_tui.model.times import DAY, MINUTE, moment, round_span
from dbos_tui.text.columns import Clock, Tone, Toned

SOLID = "█"
AXIS_LINES = 2  # the axis, and the times beneath it
SCALE_CELLS = 6
LARGE_PART = 0.25  # of a bar: that much gets a cell, however low the bar
LABEL_CELLS = 14  # the least room for each time on the axis

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_BLANK = Toned(" ")
_OFF_THE_SCALE = "↑"


class Plot(Enum):
    """How a series is drawn."""

    BAR = auto()  # stacked, the first series lowest
    DOT = auto()  # on the scale of the bars, and only where it stands above them
    LINE = auto()  # on a scale of its own, at the right


def whole_number(value: float) -> str:
    return f"{round(value):,}"


@dataclass(frozen=True)
class Series:
    """One quantity of a chart, with a value for each interval. None is a value that does not exist."""

    name: str
    glyph: str
    tone: Tone
    values: Sequence[float | None]
    plot: Plot = Plot.BAR
    text: Callable[[float], str] = whole_number


@dataclass(frozen=True)
class Mark:
    """Something that happened at one time, shown as a glyph on the axis."""

    time: int
    glyph: str
    tone: Tone
    text: str


@dataclass(frozen=True)
class Chart:
    """Series over consecutive intervals of time. Where marks share a cell, the first is shown."""

    edges: Sequence[int]  # one more than there are intervals
    series: Sequence[Series]
    marks: Sequence[Mark] = ()

    @property
    def intervals(self) -> int:
        return len(self.edges) - 1

    def interval_at(self, time: int) -> int:
        """Return the index of the interval that holds a time, or else of the nearest."""
        return min(max(bisect_right(self.edges, time) - 1, 0), self.intervals - 1)

    def plotted(self, plot: Plot) -> list[Series]:
        return [each for each in self.series if each.plot is plot]


class ChartLayout:
    """A chart fitted to a size. The intervals are stretched, or the last ones kept, to fill the width."""

    def __init__(self, chart: Chart, width: int, height: int) -> None:
        self._chart = chart
        self._rows = max(height - AXIS_LINES, 1)
        self._line = next(iter(chart.plotted(Plot.LINE)), None)
        cells = max(width - (SCALE_CELLS + 2) * (2 if self._line else 1), 1)
        shown = min(chart.intervals, cells)
        self._intervals = [chart.intervals - shown + x * shown // cells for x in range(cells)]
        bars = max(map(self._bar_total, range(chart.intervals)))
        dots = max((value or 0 for each in chart.plotted(Plot.DOT) for value in each.values), default=0)
        # One burst of dots must not flatten the bars.
        self._top = max(bars, min(dots, 2 * bars) if bars else dots, 1)
        self._line_top = max((value or 0 for value in self._line.values), default=0) if self._line else 0

    def interval_under(self, x: int) -> int:
        """Return the interval that is drawn at a cell of the whole line, or else the nearest."""
        return self._intervals[min(max(x - SCALE_CELLS - 2, 0), len(self._intervals) - 1)]

    def cells_of(self, interval: int) -> list[int]:
        """Return the cells of the whole line in which an interval is drawn."""
        return [SCALE_CELLS + 2 + x for x, each in enumerate(self._intervals) if each == interval]

    def lines(self, clock: Clock) -> list[list[Toned]]:
        """Return the lines from top to bottom, each as runs of text in one tone."""
        drawn = {each: self._column(each) for each in set(self._intervals)}
        ticks = dict(self._ticks(clock))
        lines = [
            [self._left_scale(row), *(drawn[each][row] for each in self._intervals), self._right_scale(row)]
            for row in reversed(range(self._rows))
        ]
        labels = " " * (SCALE_CELLS + 2)
        for x, label in ticks.items():
            labels = labels.ljust(SCALE_CELLS + 2 + x) + label
        axis = [Toned(f"{0:>{SCALE_CELLS}} ┼", Tone.MUTED), *self._axis(set(ticks))]
        return [_runs(line) for line in (*lines, axis, [Toned(labels, Tone.MUTED)])]

    def _bar_total(self, interval: int) -> float:
        return sum(each.values[interval] or 0 for each in self._chart.plotted(Plot.BAR))

    def _bar(self, interval: int) -> tuple[list[Toned], Series | None]:
        """Return the cells of an interval's stacked bar, bottom first, and the first series too small to
        draw.
        """
        cells: list[Toned] = []
        total, too_small = 0.0, None
        present = [each for each in self._chart.plotted(Plot.BAR) if each.values[interval]]
        for each in present:
            total += (each.values[interval] or 0) * self._rows / self._top
            below = len(cells)
            if each is present[-1] and each.glyph == SOLID:
                whole, rest = divmod(max(round((total - below) * 8), 1), 8)
                cells += [Toned(glyph, each.tone) for glyph in SOLID * whole + _EIGHTHS[rest].strip()]
            else:
                is_large_part = (each.values[interval] or 0) >= LARGE_PART * self._bar_total(interval)
                cells += [Toned(each.glyph, each.tone)] * max(round(total) - below, is_large_part)
            if len(cells) == below:
                too_small = too_small or each
        return cells[: self._rows], too_small

    def _column(self, interval: int) -> list[Toned]:
        """Return an interval's cells from the bottom up."""
        bar, _ = self._bar(interval)
        cells = bar + [_BLANK] * (self._rows - len(bar))
        for each in self._chart.plotted(Plot.DOT):
            value = each.values[interval] or 0
            if value and (row := self._row_of(value, self._top)) >= len(bar):
                cells[row] = Toned(_OFF_THE_SCALE if value > self._top else each.glyph, each.tone)
        if self._line and (level := self._line.values[interval]):
            cells[self._row_of(level, self._line_top)] = Toned(self._line.glyph, self._line.tone)
        return cells

    def _row_of(self, value: float, top: float) -> int:
        return min(max(math.ceil(value / top * self._rows), 1), self._rows) - 1

    def _scale_at(self, row: int, top: float) -> float | None:
        """Return the value to write beside a row: at the top, and halfway up a tall chart."""
        is_middle = self._rows >= 8 and row == self._rows // 2 - 1 and top >= self._rows
        return top * (row + 1) / self._rows if top and (row == self._rows - 1 or is_middle) else None

    def _left_scale(self, row: int) -> Toned:
        value = self._scale_at(row, self._top)
        label = "" if value is None else _on_scale(value, whole_number)
        return Toned(f"{label:>{SCALE_CELLS}} {'┤' if label else '│'}", Tone.MUTED)

    def _right_scale(self, row: int) -> Toned:
        if self._line is None or (value := self._scale_at(row, self._line_top)) is None:
            return Toned("")
        return Toned(f" {_on_scale(value, self._line.text)}", self._line.tone)

    def _axis(self, ticks: set[int]) -> list[Toned]:
        """Return the axis. It shows the marks, and any series that is too small to be seen above it."""
        cells = []
        for x, interval in enumerate(self._intervals):
            small = self._bar(interval)[1]
            cells.append(Toned(small.glyph, small.tone) if small else Toned("─┬"[x in ticks], Tone.MUTED))
        free = dict.fromkeys(range(len(cells)))
        for mark in self._chart.marks:
            own = self._chart.interval_at(mark.time)
            if (x := next((x for x in free if self._intervals[x] == own), -1)) in free:
                cells[x] = Toned(mark.glyph, mark.tone)
                del free[x]
        return cells

    def _ticks(self, clock: Clock) -> Iterator[tuple[int, str]]:
        """Yield the cell and the label of each round time on the axis."""
        chart, cells = self._chart, len(self._intervals)
        start, end = chart.edges[self._intervals[0]], chart.edges[-1]
        step = round_span((end - start) * LABEL_CELLS / cells)
        offset = moment(start).astimezone(clock.zone).utcoffset()
        first = start + -(start + round(offset.total_seconds() * 1000 if offset else 0)) % step
        today, free_from = moment(clock.now).astimezone(clock.zone).date(), 0
        for time in range(first, end, step):
            local = moment(time).astimezone(clock.zone)
            form = "%b %d" if step >= DAY else "%H:%M" if step >= MINUTE else "%H:%M:%S"
            if step < DAY and local.date() != today:
                form, today = f"%b %d {form}", local.date()
            label, x = local.strftime(form), self._intervals.index(chart.interval_at(time))
            if free_from <= x <= cells - len(label):
                yield x, label
                free_from = x + len(label) + 1


def _on_scale(value: float, text: Callable[[float], str]) -> str:
    """Format a value in the few cells beside a chart."""
    if len(label := text(value)) <= SCALE_CELLS:
        return label
    if text is not whole_number:
        return label.split()[0]
    return f"{value / 10**6:.1f}M" if value >= 10**6 else f"{value / 1000:.0f}k"


def _runs(cells: Sequence[Toned]) -> list[Toned]:
    by_tone = groupby(cells, lambda cell: cell.tone)
    return [Toned("".join(cell.text for cell in run), tone) for tone, run in by_tone]


def legend(chart: Chart) -> list[Toned]:
    """Return the glyph and name of each series that has anything to show."""
    return [Toned(f"{each.glyph} {each.name}", each.tone) for each in chart.series if any(each.values)]
