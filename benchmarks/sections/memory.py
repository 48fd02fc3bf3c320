"""Measures the peak memory of one TUI that visits every pane, search and large workflow, then scrolls far."""

from benchmarks.processes import DBOS_TUI, run
from benchmarks.report import Row, at_most
from benchmarks.sections import keys, opening, search
from benchmarks.terminal import A_ROW, ESCAPE, PAGE_DOWN, dbos_tui, settled, shown_id

MEGABYTES = 90
SCROLLED_ROWS = 100_000
PANES = {"1": "storefront-v3", "3": "DRAINS", "4": "every-minute", "5": "SUMMARY", "2": "CREATED"}


def scroll(tui, ids):
    """Page down until the cursor is at least `SCROLLED_ROWS` rows into the list."""
    depth = 0
    while depth < SCROLLED_ROWS:
        for _ in range(200):
            tui.send(PAGE_DOWN * 2).skip_output(wait=0.05)
        tui.rest(0.3).send(PAGE_DOWN).rest(0.7)
        pattern, before = shown_id(tui.cursor_line), depth
        depth = next(index for index in range(depth, len(ids)) if pattern.fullmatch(ids[index]))
        assert depth > before, f"the list stopped at row {depth:,}:\n{tui.text}"


def measure(bench):
    database, measured = bench.large, bench.measured(bench.large)
    ids = database.column(
        'SELECT workflow_uuid FROM workflow_status ORDER BY created_at DESC, workflow_uuid COLLATE "C" DESC'
        f" LIMIT {2 * SCROLLED_ROWS}"
    )
    with dbos_tui(measured) as tui:
        yield at_most("Peak memory once started", None, settled(tui).megabytes(), "MB")
        for key, text in PANES.items():
            tui.send(key).see(text)
        search.in_terminal(database, tui)
        opening.in_terminal(tui)
        yield at_most("Peak memory after every pane, search and opening", MEGABYTES, tui.megabytes(), "MB")
        tui.send(ESCAPE).until(lambda text: "╭─ Workflows" in text and A_ROW.search(text))
        scroll(tui, ids)
        yield at_most(
            f"Peak memory after then scrolling {SCROLLED_ROWS:,} rows", MEGABYTES, tui.megabytes(), "MB"
        )
        yield from keys.move_and_scroll(tui, f"{SCROLLED_ROWS:,} rows down")

    everything = run(DBOS_TUI, "--db", measured.url, "workflow", "list", "--limit", "0", "--json")
    assert everything.lines >= database.value("SELECT count(*) FROM workflow_status")
    yield Row(
        "`workflow list --limit 0 --json`",
        f"streams, in {MEGABYTES} MB",
        f"{everything.megabytes:.0f} MB; first row {everything.first_ms:,.0f} ms,"
        f" last {everything.ms / 1000:.0f} s",
        everything.megabytes <= MEGABYTES and everything.first_ms < everything.ms / 10,
    )
