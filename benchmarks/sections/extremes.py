"""Measures very large single items: a value, a workflow's steps or messages, a chain of retries, the log."""

import json
import re
import time
from functools import partial

from benchmarks.processes import DBOS_TUI, run
from benchmarks.report import Row, at_most
from benchmarks.terminal import A_ROW, ENTER, dbos_tui
from dbos_tui.reads.action_log import log_path
from tests.support import PYTHON
from tests.support.histories import empty
from tests.support.large import add_messages, add_retry_chains, add_steps, write_log
from tests.support.reading import add_workflows

# Both come to 22 MB: items of three fields as in `big-payload`, and denser ones.
VALUES = {
    "660,000 fields": lambda: [
        {"n": 100_000 + n, "key": f"{n:032}", "value": f"{n:036}"} for n in range(218_000)
    ],
    "1,200,000 fields": lambda: [
        {
            "n": 100_000 + n,
            "name": f"user-{n}",
            "email": f"user{n}@example.com",
            "active": True,
            "score": n / 8,
            "tags": ["a", "b"],
        }
        for n in range(194_000)
    ],
}
CHAINS, LEVELS = 1_000, 20
FAILURES = 1_000  # as many as one check reads


def measure(bench):
    database = empty(bench.databases, PYTHON, "postgres")
    command = partial(run, DBOS_TUI, "--db", bench.measured(database).url, "workflow")
    yield from whole_values(bench, database)
    yield from large_steps(database, command)
    yield from many_messages(database, command)
    yield from long_chains(bench, database, command)
    yield from long_log()
    yield from large_errors(bench)


def whole_values(bench, database):
    for place, (shape, make) in enumerate(VALUES.items()):
        text = json.dumps(make(), separators=(",", ":"))
        row = {"workflow_uuid": f"value-{place}", "created_at": place, "serialization": "portable_json"}
        add_workflows(database, [{**row, "output": text}])
        with dbos_tui(bench.measured(database)) as tui:
            tui.until(A_ROW.search)
            tui.rest().send(ENTER).see("L loads it whole")
            began = tui.rest().send("\t").rest().cpu_ms
            ms = tui.send("L").until(re.compile(r'"n": 100001,').search)
            measured, cpu = f"A 22 MB value of {shape}, opened whole", f"CPU {tui.cpu_ms - began:,.0f} ms"
            yield at_most(measured, 3_000, ms, "ms", note=cpu)
            yield at_most(measured, 250, tui.megabytes(), "MB")


def large_steps(database, command):
    for count, size in ((1_000, 900_000), (3_000, 60_000)):
        add_steps(database, f"steps-{size}", count, size)
        runs = [command("steps", f"steps-{size}", *options) for options in ([], ["--json"])]
        assert all(each.lines > count for each in runs)
        measured = f"`workflow steps`, {count:,} outputs of {size // 1000} kB"
        yield at_most(measured, 100, max(each.megabytes for each in runs), "MB")


def many_messages(database, command):
    took = {}
    for count in (25_000, 100_000):
        add_messages(database, f"inbox-{count}", count)
        database.execute("ANALYZE")
        took[count] = command("export", f"inbox-{count}", "-o", database.folder / f"{count}.json").ms
    few, many = took.values()
    figure = f"{many / few:.1f} × ({few:,.0f} ms, {many:,.0f} ms)"
    yield Row("Export of 100,000 messages, against 25,000", "4 ×", figure, many <= 4 * few)


def long_chains(bench, database, command):
    statements = []
    for name, levels in (("short", 1), ("long", LEVELS)):
        add_retry_chains(database, name, CHAINS, levels, time.time_ns() // 1_000_000)
        database.execute("ANALYZE")
        meter = bench.meter(database)
        command("retry", "--filter", f"id:{name}-0-*", "--again", "--dry-run")
        statements.append(meter.calls("workflow_status"))
    measured = f"Retrying {CHAINS:,} chains of {LEVELS} retries, for each level"
    yield at_most(measured, 3, (statements[1] - statements[0]) / (LEVELS - 1), "statements")


def long_log():
    cpu = []
    for actions in (2, 200_000):
        write_log(actions)
        cpu.append(min(run(DBOS_TUI, "log", "--limit", "1", "--json").cpu_ms for _ in range(3)))
    megabytes = log_path().stat().st_size / 1e6
    log_path().unlink()
    figure = f"{cpu[1]:,.0f} ms of CPU ({cpu[0]:,.0f} ms for two actions)"
    yield Row(f"`log --limit 1` of {megabytes:.0f} MB", "reads the end", figure, cpu[1] < 1.5 * cpu[0])


def large_errors(bench):
    database = empty(bench.databases, PYTHON, "postgres")
    database.execute(
        "INSERT INTO workflow_status"
        " (workflow_uuid, name, status, error, serialization, created_at, updated_at, completed_at)"
        " SELECT 'big-' || n, 'big', 'ERROR', ?, 'portable_json', at, at, at"
        " FROM generate_series(1, ?::int) n, LATERAL (SELECT ?::bigint - n AS at) t",
        [json.dumps({"name": "Fault", "message": "x" * 500_000}), FAILURES, time.time_ns() // 1_000_000],
    )
    meter = bench.meter(database)
    done = run(DBOS_TUI, "--db", bench.measured(database).url, "problems")
    measured = f"`problems` with {FAILURES:,} errors of 500 kB"
    note = f"{done.ms:,.0f} ms, {done.megabytes:.0f} MB"
    yield at_most(measured, 100, meter.calls("workflow_status"), "statements", note=note)
