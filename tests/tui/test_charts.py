"""The charts of the selected row."""

import re

from tests.support import PYTHON
from tests.tui.driver import Tui


def test_each_pane_charts_its_row_and_enter_lists_a_point(seeded_db):
    with Tui(seeded_db.url, size=(120, 40)) as tui:
        tui.press("1").see("Started, by version", "█ v1")
        tui.press("4").see("Runs · ", "█ succeeded")
        tui.press("6").see("Runs · ", "▒ failed")
        tui.press("3").see("· started").press("tab", "g")
        view = tui.screen.pane.chart.view
        while view.chosen is None or not hasattr(view.chosen, "values"):
            tui.press(
                "right"
                if view.chosen is None or not any(it.values[view.cursor] for it in view.chart.series)
                else "down"
            )
        tui.press("enter").see("queue:")


def test_a_small_screen_has_no_row_chart(seeded_db):
    with Tui(seeded_db.url, size=(80, 24)) as tui:
        chart = tui.press("3").see("payments").screen.pane.chart
        assert not chart.display and chart.timeline is None


def test_the_cursor_never_leaves_part_of_a_time_on_the_axis(seeded):
    with Tui(seeded(PYTHON, "sqlite").url, size=(120, 40)) as tui:
        tui.press("1").see("Started, by version").press("tab", "g")
        row = next(at for at, line in enumerate(tui.lines) if "┼" in line) + 1
        lines = [tui.press("right").lines[row] for _ in range(12)]
        assert all("▲" in line for line in lines)
        seen = set(re.findall(r"[\w:]+", " ".join(lines)))
        assert len({len(re.findall(r"[\w:]+", line)) for line in lines}) > 1  # it did pass over a label
        assert all(re.fullmatch(r"\d\d(:\d\d){0,2}|[A-Z][a-z]{2}", word) for word in seen), seen
