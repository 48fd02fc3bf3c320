"""A chart over time with a cursor, which reads out the values and marks beneath it."""

import re
from collections.abc import Callable

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.strip import Strip
from textual.widget import Widget

from dbos_tui.model.times import SECOND, span
from dbos_tui.text.chart import AXIS_LINES, Chart, ChartLayout, Mark, Series
from dbos_tui.text.columns import Clock, Tone, Toned
from dbos_tui.text.safe import clip, width_of
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.themes import theme_styles

LEAST_PLOT_LINES = 4  # before any line is given to the marks
_LABEL_AT_END = re.compile(r"(?:\S ?)+$")
_LABEL_AT_START = re.compile(r"^(?: ?\S)+")

Item = Series | Mark
_Line = list[tuple[Toned, Style | None]]


class ChartView(Widget, can_focus=True):
    """Draws a chart. The cursor is on one interval, and on one of the series or marks that it has."""

    BINDINGS = [
        key("left,h", "move(-1)", "earlier", "Move back in time"),
        key("right,l", "move(1)", "later", "Move forward in time"),
        key("g,home", "move(-1000)", "first", "Go to the beginning"),
        key("G,end", "move(1000)", "last", "Go to the end"),
        key("down,j", "choose(1)", "choose", "Choose the next count or event at this time", show=True),
        key("up,k", "choose(-1)", "choose back", "Choose the previous count or event at this time"),
        key("enter", "open", "list", "List the workflows behind the chosen count or event", show=True),
        key("n", "next_mark(1)", "next event", "Go to the next event", show=True),
        key("N", "next_mark(-1)", "previous event", "Go to the previous event"),
        key("plus,equals_sign", "zoom(True)", "zoom", "Show a shorter period around the cursor", show=True),
        key("minus", "zoom(False)", "zoom out", "Show a longer period", show=True),
    ]

    def __init__(self, clock: Callable[[], Clock]) -> None:
        super().__init__()
        self.chart: Chart | None = None
        self.opened: Callable[[int, Item], object] = lambda interval, item: None
        self.zoomed: Callable[[bool, int | None], object] = lambda closer, time: None
        self._clock = clock
        self._message = Toned("")
        self._time: int | None = None  # of the cursor; None follows the last interval
        self._choice = 0
        self._lines: list[_Line] = []

    @property
    def cursor(self) -> int:
        if self.chart is None:
            return 0
        return self.chart.intervals - 1 if self._time is None else self.chart.interval_at(self._time)

    @property
    def chosen(self) -> Item | None:
        items = self._items()
        return items[self._choice % len(items)] if items else None

    def show(self, chart: Chart) -> None:
        self.chart = chart
        self._redraw()

    def show_message(self, text: str, tone: Tone = Tone.MUTED) -> None:
        """Show a line of text in place of the chart."""
        self.chart, self._message = None, Toned(text, tone)
        self._redraw()

    def reset_cursor(self) -> None:
        self._time, self._choice = None, 0

    def _items(self) -> list[Item]:
        """Return the marks and the series that the interval under the cursor has."""
        if (chart := self.chart) is None:
            return []
        marks = (mark for mark in chart.marks if chart.interval_at(mark.time) == self.cursor)
        return [*marks, *(each for each in chart.series if each.values[self.cursor])]

    def _mark_lines(self) -> int:
        """Return how many lines beneath the chart list its marks."""
        spare = self.size.height - 1 - AXIS_LINES - LEAST_PLOT_LINES
        return max(min(len(self.chart.marks) if self.chart else 0, spare, self.size.height // 3), 0)

    def _has_readout(self) -> bool:
        return self.has_focus or self.size.height > AXIS_LINES + LEAST_PLOT_LINES

    def _layout(self, chart: Chart) -> ChartLayout:
        return ChartLayout(
            chart, self.size.width - 1, self.size.height - self._has_readout() - self._mark_lines()
        )

    def _redraw(self) -> None:
        lines: list[_Line] = [[(Toned(f" {self._message.text}", self._message.tone), None)]]
        if self.chart and self.size.width:
            plot = self._layout(self.chart).lines(self._clock())
            lines = [[(run, None) for run in line] for line in plot]
            lines += [self._readout(self.chart)] * self._has_readout() + self._listed_marks(self.chart)
        self._lines = lines
        self.refresh()

    def _readout(self, chart: Chart) -> _Line:
        """Return the line that gives the time and each series' value at the cursor.

        If the cursor is on an event mark and there is no room to list marks, the line describes that
        mark.
        """
        start, end = chart.edges[self.cursor : self.cursor + 2]
        chosen, style = self.chosen if self.has_focus else None, theme_styles(self.app).cursor
        if isinstance(chosen, Mark) and not self._mark_lines():
            return self._mark_line(chosen, style)
        line: _Line = [
            (
                Toned(
                    f" {self._clock().short(start)} +{span(max(end - start, SECOND) // SECOND * SECOND)} ",
                    Tone.MUTED,
                ),
                None,
            )
        ]
        for each in chart.series:
            if value := each.values[self.cursor]:
                text = f" {each.glyph} {each.name} {each.text(value)} "
                line.append((Toned(text, each.tone), style if each is chosen else None))
        return line if line[1:] else [*line, (Toned(" nothing", Tone.MUTED), None)]

    def _listed_marks(self, chart: Chart) -> list[_Line]:
        """Return a line for each mark that fits, in order of time: the chosen one, then the nearest."""
        chosen = self.chosen if self.has_focus else None
        marks = list(chart.marks)
        if self.has_focus:
            marks.sort(key=lambda it: (it is not chosen, abs(chart.interval_at(it.time) - self.cursor)))
        else:  # one of each kind, before a second of any
            marks.sort(key=lambda it: [each for each in chart.marks if each.glyph == it.glyph].index(it))
        shown = sorted(marks[: self._mark_lines()], key=lambda mark: mark.time)
        style = theme_styles(self.app).cursor
        return [self._mark_line(mark, style if mark is chosen else None) for mark in shown]

    def _mark_line(self, mark: Mark, style: Style | None) -> _Line:
        time = Toned(f" {self._clock().short(mark.time)}  ", Tone.MUTED)
        return [(time, None), (Toned(f"{mark.glyph} ", mark.tone), style), (Toned(mark.text), style)]

    def render_line(self, y: int) -> Strip:
        base, styles, room = self.rich_style, theme_styles(self.app), self.size.width
        segments = []
        for run, style in self._lines[y] if y < len(self._lines) else ():
            text = clip(run.text, room) if room > 0 else ""
            segments.append(Segment(text, base + styles.tones[run.tone] + style))
            room -= width_of(text)
        strip = Strip(segments).adjust_cell_length(self.size.width, base)
        axis = self.size.height - self._has_readout() - self._mark_lines() - 1
        if not (self.chart and self.has_focus and y <= axis):
            return strip
        if not (cells := self._layout(self.chart).cells_of(self.cursor)):
            return strip
        before, under, after = strip.divide([cells[0], cells[-1] + 1, self.size.width])
        if y == axis:  # a bar can hide the cursor's colour
            # Part of a time would read as another time, so a label that the cursor touches is left out.
            left, right = _LABEL_AT_END.sub("", before.text), _LABEL_AT_START.sub("", after.text)
            cursor = "▲" * len(cells)
            cursor = " " * (len(before.text) - len(left)) + cursor + " " * (len(after.text) - len(right))
            marked = Strip([Segment(cursor, base + Style(bold=True))])
            return Strip.join([before.crop(0, len(left)), marked, after.crop(len(after.text) - len(right))])
        return Strip.join([before, Strip(Segment.apply_style(under, post_style=styles.cursor)), after])

    def on_resize(self) -> None:
        self._redraw()

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self._redraw()

    def on_click(self, event: events.Click) -> None:
        if self.chart and (offset := event.get_content_offset(self)):
            self._go_to(self._layout(self.chart).interval_under(offset.x))
            if event.chain == 2:
                self.action_open()

    def _go_to(self, interval: int) -> None:
        if self.chart:
            interval = min(max(interval, 0), self.chart.intervals - 1)
            self._time, self._choice = sum(self.chart.edges[interval : interval + 2]) // 2, 0
            self._redraw()

    def action_move(self, by: int) -> None:
        self._go_to(self.cursor + by)

    def action_choose(self, by: int) -> None:
        self._choice += by
        self._redraw()

    def action_next_mark(self, direction: int) -> None:
        """Go to the next interval that has a mark, starting again at the other end after the last."""
        if (chart := self.chart) and chart.marks:
            marked = (chart.interval_at(mark.time) for mark in chart.marks)
            self._go_to(min(marked, key=lambda at: ((at - self.cursor) * direction - 1) % chart.intervals))

    def action_open(self) -> None:
        if item := self.chosen:
            self.opened(self.cursor, item)

    def action_zoom(self, closer: bool) -> None:
        self.zoomed(closer, self._time)
