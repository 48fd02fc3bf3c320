"""Measures the TUI through a proxy that adds 100 ms to each round trip."""

import re
from statistics import median

from benchmarks.report import at_most
from benchmarks.terminal import dbos_tui, settled, shown_id
from tests.support.proxy import Proxy

DELAY_SECONDS = 0.1
MOVES = 12  # at one a second or so, this includes a refresh of the schema catalog


def move_down(tui):
    """Press `j`, and return the milliseconds until the cursor moved and until the new row's steps showed."""
    before = shown_id(tui.cursor_line)  # the rest of the line changes as the input's preview arrives
    moved = tui.send("j").until(lambda _: tui.cursor_line and shown_id(tui.cursor_line) != before)
    wanted = shown_id(tui.cursor_line)

    def has_detail(text):
        title = re.search(r"Steps · ([^\s…]+)(…?)", text)
        if not title:
            return False
        return wanted.pattern.startswith(re.escape(title[1][:12])) if title[2] else wanted.fullmatch(title[1])

    return moved, tui.until(has_detail)


def measure(bench):
    with Proxy(bench.measured(bench.large), DELAY_SECONDS) as proxy:
        with dbos_tui(proxy) as tui:
            settled(tui)
            moved, arrived = zip(*(move_down(tui.rest(0.7)) for _ in range(MOVES)), strict=True)
        # Paused, so that every round trip that the proxy counts is the detail's.
        with dbos_tui(proxy, "--refresh", "0") as tui:
            settled(tui)
            trips = []
            for _ in range(MOVES):
                tui.rest(1)
                before = proxy.round_trips
                move_down(tui)
                trips.append(proxy.round_trips - before)
    yield at_most("100 ms away, the slowest answer to a key", 50, max(moved), "ms")
    note = f"median {median(arrived):.0f} ms after the key"
    yield at_most("100 ms away, a workflow's detail", 3, max(trips), "round trips", note=note)
