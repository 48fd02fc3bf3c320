"""What reads cost Postgres, in buffers, on a load small enough for every run.

workflow_status has some 600 pages here, and operation_outputs 2,200.
"""

import re
from contextlib import contextmanager

import pytest

from dbos_tui.db.queries.applications import listing as census
from dbos_tui.db.queries.queues import listing as queue_queries
from dbos_tui.db.queries.steps.bulk import step_pages
from dbos_tui.db.queries.workflows import listing
from dbos_tui.db.sql import TRUE, sql
from dbos_tui.model.filters import parse_filter
from dbos_tui.model.times import DAY, HOUR
from dbos_tui.model.workflow import Position
from dbos_tui.reads.applications.listing import applications
from dbos_tui.reads.schedules.listing import schedules
from dbos_tui.reads.workflows.detail_pages import detail_and_first_steps, step_page
from dbos_tui.reads.workflows.listing import activity, search, still_matching
from tests.support import PYTHON
from tests.support.buffers import record_costs
from tests.support.churn import churn
from tests.support.reading import found, inspect, queues

NOW = 1_800_000_000_000
DEEP, IN_THE_TIE = Position(NOW - 50 * DAY, "a"), Position(NOW - 3 * HOUR, "8")


@pytest.fixture(scope="module")
def database(scale):
    return scale(now_ms=NOW)


@pytest.fixture(autouse=True)
def _sizes_in_proportion(monkeypatch):
    monkeypatch.setattr(listing, "TABLE_SLICE", 1_000)
    monkeypatch.setattr(listing, "STATUS_SLICE", 60)
    monkeypatch.setattr(queue_queries, "RECENT_ROWS", 500)
    monkeypatch.setattr(census, "SAMPLE_ROWS", 200)


@contextmanager
def costing(database, *apps, total=None, each=None):
    with inspect(database, *apps, clock=lambda: NOW) as inspector:
        costs = record_costs(inspector)
        yield inspector
    buffers = [cost.buffers for cost in costs]
    assert (sum(buffers) <= total) if total else (max(buffers) <= each), buffers


@pytest.mark.parametrize(
    ("text", "after", "buffers"),
    [
        ("", None, 20),
        ("", DEEP, 20),
        ("", IN_THE_TIE, 100),
        ("until:30d", None, 20),
        ("is:failed", None, 100),
        ("is:failed", DEEP, 100),
        ("status:error,cancelled until:30d", None, 200),
        ("status:enqueued", None, 50),
        ("is:active", None, 150),
    ],
)
def test_a_page_is_cheap_at_any_depth(database, text, after, buffers):
    with costing(database, total=buffers) as inspector:
        assert len(next(search(inspector, parse_filter(text), after, page_rows=50)).rows) == 50


def test_the_oldest_page_and_an_exact_id_are_cheap(database):
    with costing(database, total=30) as inspector:
        assert len(next(search(inspector, parse_filter(""), newest_first=False)).rows) == 100
        assert [row.id for row in next(search(inspector, parse_filter("big-steps"))).rows] == ["big-steps"]
        assert found(inspector, "id:big-steps") == ["big-steps"]


@pytest.mark.parametrize(
    ("text", "where"),
    [
        ("name:rare_audit", "name = 'rare_audit'"),
        ("app:legacy is:failed", "application_name = 'legacy' AND status = 'ERROR'"),
        ("id:ab*", "workflow_uuid LIKE 'ab%'"),
        ("name:absent", "FALSE"),
    ],
)
def test_a_rare_value_is_searched_in_slices_and_no_row_is_missed(database, text, where):
    wanted = database.column(f"SELECT workflow_uuid FROM workflow_status WHERE {where}")
    with costing(database, each=200) as inspector:
        assert sorted(found(inspector, text)) == sorted(wanted)


def test_an_idle_refresh_in_a_scope_is_cheap(database):
    query = parse_filter("")
    with costing(database, "storefront", total=250) as inspector:
        ids = [row.id for row in next(search(inspector, query, page_rows=40)).rows]
        assert len(still_matching(inspector, query, ids)) == 40


def test_a_days_activity_is_cheap(database):
    with costing(database, total=50) as inspector:
        assert sum(activity(inspector, parse_filter("")).buckets) > 500


@pytest.mark.parametrize("apps", [(), ("reports",)])
@pytest.mark.parametrize(("read", "buffers"), [(queues, 100), (schedules, 100), (applications, 550)])
def test_the_other_panes_are_cheap(database, read, buffers, apps):
    with costing(database, *apps, total=buffers) as inspector:
        assert read(inspector)


@pytest.mark.parametrize(
    ("workflow_id", "buffers"), [("big-steps", 100), ("big-payload", 100), ("big-fanout", 1_000)]
)
def test_opening_a_large_workflow_and_going_to_its_end_is_cheap(database, workflow_id, buffers):
    with costing(database, total=buffers) as inspector:
        detail, steps = detail_and_first_steps(inspector, workflow_id)
        last = step_page(inspector, workflow_id, None, forward=False)
    assert 0 < len(steps) == len(last) <= 100
    assert len(detail.payloads.output.text) <= 4_000


@pytest.mark.parametrize(
    ("text", "indexes"),
    [
        ("", "created_at"),
        ("name:x is:root", "created_at"),
        ("is:failed since:1d", "failed"),
        ("status:cancelled", "failed"),
        ("is:active name:x", "in_flight|pending|delayed|suspended"),
    ],
)
def test_sqlite_reads_by_an_index_too(seeded, text, indexes):
    with inspect(seeded(PYTHON, "sqlite")) as inspector:
        inspector.now()
        statements, run = [], inspector.db.driver.run
        inspector.db.driver.run = lambda batch: statements.extend(batch) or run(batch)
        found(inspector, text, Position(2**50, "a"))
        plans = run([sql("EXPLAIN QUERY PLAN {statement}", statement=each) for each in statements])
    reads = [row["detail"] for plan in plans for row in plan if " ws" in row["detail"]]
    assert reads
    assert [each for each in reads if not re.search(rf"INDEX \w*({indexes})", each)] == []


@pytest.mark.parametrize("read", [queues, applications])
@pytest.mark.parametrize("dead_rows", [0, 1_000_000], ids=["noticed", "unnoticed"])
def test_a_backlog_that_is_not_vacuumed_is_still_found_by_its_index(scale, read, dead_rows, monkeypatch):
    monkeypatch.setattr("dbos_tui.db.postgres.catalog.MANY_DEAD_ROWS", dead_rows)
    churned = scale(now_ms=NOW)
    churned.execute("ALTER TABLE workflow_status SET (autovacuum_enabled = off)")
    for status in ("PENDING", "ENQUEUED"):
        churned.execute("UPDATE workflow_status SET status = ? WHERE created_at > ?", [status, NOW - 9 * DAY])
    churned.execute("ANALYZE workflow_status")
    with inspect(churned, clock=lambda: NOW) as inspector:
        costs = record_costs(inspector)
        counted = sum(
            row.enqueued + row.pending if read is queues else row.in_flight for row in read(inspector)
        )
    waiting = "status IN ('ENQUEUED', 'PENDING') AND queue_name IS NOT NULL"
    active = "status IN ('ENQUEUED', 'PENDING', 'DELAYED', 'SUSPENDED')"
    where = waiting if read is queues else active
    assert counted == churned.value(f"SELECT count(*) FROM workflow_status WHERE {where}")
    assert any("Bitmap Heap Scan" in str(cost.plan) for cost in costs) or dead_rows
    assert [cost.plan for cost in costs if _scans_whole_table(cost.plan)] == []


def test_no_statement_of_a_search_grows_with_the_dead_rows(scale, monkeypatch):
    monkeypatch.setattr("dbos_tui.db.postgres.catalog.MANY_DEAD_ROWS", -1)
    monkeypatch.setattr(listing, "UNVACUUMED_SLICE_BUFFERS", 200)
    churned = scale(now_ms=NOW)
    with churned.connect() as connection:
        churn(connection, 2_000)
    wanted = churned.column("SELECT workflow_uuid FROM workflow_status WHERE name = 'rare_audit'")
    for newest_first in (True, False):
        with costing(churned, each=350) as inspector:
            assert sorted(found(inspector, "name:rare_audit", newest_first=newest_first)) == sorted(wanted)


def _scans_whole_table(plan):
    here = (plan["Node Type"], plan.get("Relation Name")) == ("Seq Scan", "workflow_status")
    return here or any(map(_scans_whole_table, plan.get("Plans", ())))


@pytest.mark.parametrize("text", ["is:failed", "status:error since:9d"])
def test_failures_are_read_by_their_index_whatever_the_server_charges_for_a_page(database, text, monkeypatch):
    monkeypatch.setenv("PGOPTIONS", "-c random_page_cost=40")
    with inspect(database, clock=lambda: NOW) as inspector:
        costs = record_costs(inspector)
        assert next(search(inspector, parse_filter(text), page_rows=20)).rows
    assert costs
    assert [cost.plan for cost in costs if "idx_workflow_status_failed" not in str(cost.plan)] == []


def test_a_search_of_values_stays_within_the_workflows_of_its_page(database):
    """One of them has more steps than a statement reads, so that the search must go on from a step."""
    ids = ["big-steps", *database.column("SELECT workflow_uuid FROM workflow_status ORDER BY 1 LIMIT 20")]
    ids += database.column("SELECT max(workflow_uuid) FROM workflow_status")
    with costing(database, each=400) as inspector:
        assert found(inspector, f"id:{','.join(ids)} value:absent") == []
        pages = step_pages(inspector.db, ids, sql("oo.workflow_uuid, oo.function_id, oo.output"), TRUE, 500)
        steps = [(row["workflow_uuid"], row["function_id"]) for page in pages for row in page]
    marks = ", ".join("?" * len(ids))
    total = database.value(f"SELECT count(*) FROM operation_outputs WHERE workflow_uuid IN ({marks})", ids)
    assert len(steps) == len(set(steps)) == total
