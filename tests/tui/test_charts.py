"""The charts of the selected row."""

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
