"""Measures commands 80 ms away from the database, against their budgets of round trips and against peers."""

import time
from functools import partial

from benchmarks.argus import argus_figure
from benchmarks.processes import DBOS, DBOS_TUI, run
from benchmarks.relay import counted, round_trips
from benchmarks.report import Row, at_most, round_trips_of
from benchmarks.terminal import ENTER, dbos_tui, settled
from dbos_tui.api import Database
from dbos_tui.config.connection import choose_connection
from dbos_tui.config.file import load_config
from dbos_tui.model.times import DAY
from dbos_tui.reads.catalog import read_named
from tests.support import PYTHON
from tests.support.histories import empty
from tests.support.large import add_chain
from tests.support.proxy import Proxy

DELAY_SECONDS = 0.08
TIMES_FASTER = 2
DEPTH, CHAIN = 300, 10_000
# Round trips, connecting included. FAILED stands for the ID of a failed workflow with a common name.
READS = {
    "workflow list name:rare_audit": 15,
    "workflow report FAILED": 15,
    "workflow get FAILED": 5,
    "problems": 12,
    "metrics": 15,
    "failures": 8,
    "stats": 8,
    "contrast status:error --json": 12,
    "storage": 12,
}
# The arguments of `workflow` for us and for `dbos`, which is asked for the same 50 newest.
AGAINST_DBOS = {
    "A first page": ("list", "list -d -l 50"),
    "A page of failures": ("list status:error", "list -d -l 50 -S ERROR"),
    "A rare name": ("list name:rare_audit", "list -d -l 50 -n rare_audit"),
    "A workflow": ("get FAILED", "get FAILED"),
    "A workflow's steps": ("steps FAILED", "steps FAILED"),
}
# A read with its parameters, and the request that Argus's page makes for the same.
AGAINST_ARGUS = {
    "A first page": ("workflow list", {}, "workflows"),
    "A page of failures": ("workflow list", {"filter": "status:error"}, "workflows?status=ERROR"),
    "A rare name": ("workflow list", {"filter": "name:rare_audit"}, "workflows?q=rare_audit"),
    "A workflow": ("workflow get", {"workflow_id": "FAILED"}, "workflows/FAILED"),
    "Queues": ("queue list", {}, "queues"),
    "Schedules": ("schedule list", {}, "schedules"),
}


def measure(bench):
    failed = bench.large.value(
        "SELECT workflow_uuid FROM workflow_status WHERE status = 'ERROR' AND name = 'process_order'"
        " ORDER BY created_at DESC LIMIT 1"
    )

    def filled(text):
        return text.replace("FAILED", failed)

    with Proxy(bench.measured(bench.large), DELAY_SECONDS) as far:
        for command, most in READS.items():
            yield within_budget(f"`{command.replace('FAILED', 'ID')}`", most, far, *filled(command).split())
        yield from deep_families(bench)
        yield trace(far)
        yield from against_dbos(far, filled)
        yield from against_argus(far, filled)


def within_budget(what, most, far, *arguments):
    ms = timed(partial(run, DBOS_TUI, "--db", far.url, *arguments))
    return at_most(
        f"80 ms away, {what}",
        most,
        counted(ms.round_trips, ms.round_trips),
        "round trips",
        note=f"{ms / 1000:.1f} s",
    )


def trace(far):
    with dbos_tui(far, "--refresh", "0") as tui:
        settled(tui).type_filter("id:big-fanout").send(ENTER).see("Steps · big-fanout")
        before = once_quiet(tui)
        tui.send("t").see("Trace")
        trips = once_quiet(tui) - before
    return at_most("80 ms away, the trace of 10,000 children", 10, counted(trips, trips), "round trips")


def once_quiet(tui):
    """Wait until the TUI has made no round trip for three seconds, and return the count."""
    seen = None
    while seen != (seen := round_trips()):
        tui.rest(3)
    return seen


def deep_families(bench):
    database, now = empty(bench.databases, PYTHON, "postgres"), time.time_ns() // 10**6
    add_chain(database, "failed", DEPTH, "ERROR", now)
    add_chain(database, "running", DEPTH, "PENDING", now)
    add_chain(database, "old", CHAIN, "SUCCESS", now - 100 * DAY)
    database.execute("ANALYZE")
    with Proxy(bench.measured(database), DELAY_SECONDS) as far:
        for what, arguments in {
            "a retry's plan": ("retry", "failed-0", "--dry-run"),
            "an export": ("export", "failed-0", "--children", "-o", database.folder / "family.json"),
            "a cancel's plan": ("cancel", "running-0", "--dry-run"),
        }.items():
            yield within_budget(f"{what}, {DEPTH} children deep", 30, far, "workflow", *arguments)
        yield within_budget("that cancel, carried out", None, far, "workflow", "cancel", "running-0", "--yes")
        yield within_budget(
            f"pruning a chain of {CHAIN:,}", 200, far, "prune", "--older-than", "30d", "--yes"
        )


def timed(work):
    """Do the work, and return its milliseconds with its round trips."""
    before, began = round_trips(), time.monotonic()
    work()
    ms = (time.monotonic() - began) * 1000
    time.sleep(3 * DELAY_SECONDS)  # a client's goodbye is counted too, and is still on its way
    return counted(ms, round_trips() - before)


def second_time(work):
    timed(work)
    return timed(work)


def in_words(ms):
    return f"{ms:,.0f} ms in {ms.round_trips} round trips"


def faster(what, ours, theirs, peers):
    """Return the row that compares two times. `theirs` is None if the peer could not be measured."""
    figure = f"{ours:,.0f} ms" + (f", {theirs / ours:.1f} × as fast" if theirs else "")
    met = theirs and theirs >= TIMES_FASTER * ours
    return Row(f"{what}, 80 ms away", f"{TIMES_FASTER} × as fast", figure, met, peers, round_trips_of(ours))


def against_dbos(far, filled):
    for what, (own, other) in AGAINST_DBOS.items():
        ours = second_time(
            partial(run, DBOS_TUI, "--db", far.url, "workflow", *filled(own).split(), "--json")
        )
        theirs = second_time(partial(run, DBOS, "workflow", *filled(other).split(), "-s", far.url))
        yield faster(f"{what}, whole process", ours, theirs, f"`dbos` {in_words(theirs)}")


def against_argus(far, filled):
    theirs = {}

    def ask_all(argus):
        for what, (*_, path) in AGAINST_ARGUS.items():
            theirs[what] = second_time(partial(argus.get, f"/api/{filled(path)}"))

    why_not = argus_figure(far, ask_all)
    with Database(choose_connection(load_config(), db=far.url)) as db:
        for what, (name, given, _) in AGAINST_ARGUS.items():
            given = {key: filled(value) for key, value in given.items()}
            ours = second_time(lambda name=name, given=given: list(db.ask(read_named(name), given).rows))
            peers = f"Argus {in_words(theirs[what])}" if theirs else why_not
            yield faster(f"{what}, once connected", ours, theirs.get(what), peers)
