"""Measures the search for a stored value."""

from benchmarks.processes import DBOS_TUI, run
from benchmarks.report import at_most
from benchmarks.terminal import ENTER, dbos_tui, settled
from tests.support.buffers import record_costs
from tests.support.reading import found, inspect

HOUR = 3_600_000
SHORT_SEARCH_ROWS = 10_000
LONG_SEARCH_ROWS = 100_000


def oldest_of_the_last_hour(database):
    """Return the ID and a step's `value` of the oldest workflow of the history's last hour that has one.

    Its ID is a UUID, so that its first characters tell it apart on screen.
    """
    (row,) = database.rows(
        """SELECT ws.workflow_uuid, ws.created_at, CAST(oo.output AS json) ->> 'value' AS value
           FROM workflow_status ws JOIN operation_outputs oo USING (workflow_uuid)
           WHERE ws.created_at > (SELECT max(created_at) FROM workflow_status) - ? AND oo.output LIKE ?
             AND substr(ws.workflow_uuid, 9, 1) = '-'
           ORDER BY ws.created_at LIMIT 1""",
        [HOUR, '{"step":%'],
    )
    return row


def period_of_newest(database, rows):
    """Return a filter term for the newest `rows` workflows."""
    select = """SELECT to_timestamp(created_at / 1000) FROM workflow_status
                ORDER BY created_at DESC LIMIT 1 OFFSET ?"""
    return f"since:{database.value(select, [rows]).isoformat()}"


def measure(bench):
    database, measured = bench.large, bench.measured(bench.large)
    wanted = oldest_of_the_last_hour(database)
    term = f"value:{wanted['value']}"
    with dbos_tui(measured) as tui:
        took = settled(tui).type_filter(term).send(ENTER).see(f"╭─ {term} ", wanted["workflow_uuid"][:6])
    yield at_most("`value:`, a match from an hour ago", 1_000, took, "ms")

    with inspect(measured) as inspector:
        costs = record_costs(inspector)
        ids = found(inspector, f"{term} {period_of_newest(database, SHORT_SEARCH_ROWS)}")
    assert wanted["workflow_uuid"] in ids
    yield at_most("`value:`, largest statement", 3_000, max(cost.buffers for cost in costs), "buffers")

    short, long = (
        run(
            DBOS_TUI,
            "--db",
            measured.url,
            "workflow",
            "list",
            "--count",
            f"{term} {period_of_newest(database, rows)}",
        )
        for rows in (SHORT_SEARCH_ROWS, LONG_SEARCH_ROWS)
    )
    note = f"{short.megabytes:.0f} MB, then {long.megabytes:.0f} MB"
    yield at_most(
        "`value:`, more memory for ten times the rows", 5, long.megabytes - short.megabytes, "MB", note=note
    )
    yield at_most("`value:`, 100,000 workflows", None, long.ms / 1000, "s")
