"""What one very large thing costs, in statements, rows and bytes."""

import json
import tracemalloc
from contextlib import redirect_stdout

import pytest

from dbos_tui.cli.output import print_table
from dbos_tui.db.queries.steps import listing as steps
from dbos_tui.db.queries.workflows import export, listing
from dbos_tui.db.queries.workflows.by_id import get_workflow
from dbos_tui.diagnosis.restart.fork_graph import ForkGraph
from dbos_tui.reads import action_log
from dbos_tui.reads.hazards.restart_points import read_fork_trees
from dbos_tui.reads.workflows.steps import STEPS
from dbos_tui.text.columns import Clock
from tests.support import PYTHON
from tests.support.buffers import record_costs
from tests.support.large import add_messages, add_retry_chains, add_steps, log_line, write_log
from tests.support.reading import add_workflows, found, inspect


@pytest.fixture(scope="module")
def database(empty, dialect):
    return empty(PYTHON, dialect)


def trips_of(inspector):
    """A list that gains the rows of each round trip."""
    inspector.now()
    trips, run = [], inspector.db.driver.run
    inspector.db.driver.run = lambda statements: trips.append(run(statements)) or trips[-1]
    return trips


@pytest.mark.parametrize(("count", "size"), [(300, 60_000), (60, 300_000)])
def test_a_table_of_steps_holds_few_of_their_outputs_at_once(database, count, size, monkeypatch, tmp_path):
    monkeypatch.setattr(steps, "PAGE_BYTES", 500_000)
    add_steps(database, f"steps-{size}", count, size)
    with inspect(database) as inspector, (tmp_path / "out").open("w") as out, redirect_stdout(out):
        answer = STEPS(inspector, f"steps-{size}")
        tracemalloc.start()
        try:
            printed = print_table(answer.shape.columns, answer.shape.arrange(answer.rows), Clock(0), "")
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert printed == (tmp_path / "out").read_text().count('"xxx') == count
    assert peak < count * size / 3


@pytest.mark.parametrize("count", [0, 9, 10, 11, 30])
def test_every_step_is_read_wherever_its_pages_end(database, count, monkeypatch):
    monkeypatch.setattr(steps, "LONG_PAGE", 10)
    if count:
        add_steps(database, f"paged-{count}", count, 10)
    with inspect(database) as inspector:
        read = [step.function_id for step in steps.all_steps(inspector.db, f"paged-{count}")]
    assert read == list(range(count))


def test_an_export_has_every_message_and_step_in_order(database, monkeypatch):
    monkeypatch.setattr(export, "ROWS_PER_PAGE", 8)
    counts = {"a": 24, "b": 1, "c": 8, "d": 25}
    for name, count in counts.items():
        add_messages(database, f"inbox-{name}", count)
        add_steps(database, f"worker-{name}", count, 10)
    with inspect(database) as inspector:
        tables = export.read_rows(inspector.db, [f"{k}-{n}" for k in ("inbox", "worker") for n in counts])
    expected = [(name, n) for name, count in counts.items() for n in range(count)]
    assert [(r["destination_uuid"][-1], int(r["message"])) for r in tables["notifications"]] == expected
    assert [(r["workflow_uuid"][-1], r["function_id"]) for r in tables["operation_outputs"]] == expected


def test_an_export_visits_each_message_only_a_few_times(empty, monkeypatch):
    monkeypatch.setattr(export, "ROWS_PER_PAGE", 50)
    database = empty(PYTHON, "postgres")

    def rows_visited(plan):
        own = (plan["Actual Rows"] + plan.get("Rows Removed by Filter", 0)) * plan["Actual Loops"]
        return own + sum(map(rows_visited, plan.get("Plans", ())))

    add_messages(database, "other", 10_000)
    add_messages(database, "inbox", 2_000)
    database.execute("ANALYZE notifications")
    with inspect(database) as inspector:
        costs = record_costs(inspector)
        assert len(export.read_rows(inspector.db, ["inbox"])["notifications"]) == 2_000
    assert sum(rows_visited(cost.plan) for cost in costs) < 15 * 2_000  # and not once for each of 40 pages


def test_a_chain_of_retries_is_read_in_two_statements_from_any_link(database):
    add_retry_chains(database, "chain", 2, 30, 1_000)
    add_workflows(database, [{"workflow_uuid": "cousin", "forked_from": "chain-3-0"}])
    with inspect(database) as inspector:
        middle, graph = get_workflow(inspector.db, "chain-15-0"), ForkGraph()
        trips = trips_of(inspector)
        read_fork_trees(inspector.db, graph, [middle])
        read_fork_trees(inspector.db, graph, graph.with_originals(middle))
    assert len(trips) == 2
    assert [run.id for run in graph.with_originals(middle)] == [f"chain-{n}-0" for n in range(15, -1, -1)]
    assert graph.current_run(middle).id == "chain-30-0"
    assert "cousin" in [run.id for run in graph.other_runs(middle)]


def test_a_search_seldom_locks_a_sqlite_file(empty, monkeypatch):
    monkeypatch.setattr(listing, "FIRST_SLICE", 10)
    monkeypatch.setattr(listing, "TABLE_SLICE", 10)
    database = empty(PYTHON, "sqlite")
    rows = [{"workflow_uuid": f"w{n}", "created_at": n, "name": f"job-{n % 100}"} for n in range(1_000)]
    add_workflows(database, rows)
    with inspect(database) as inspector:
        trips = trips_of(inspector)
        assert found(inspector, "name:job-7") == [f"w{n}" for n in range(907, 0, -100)]
    assert len(trips) < 50


@pytest.mark.quick
def test_the_newest_action_is_found_at_the_end_of_the_log(cli, monkeypatch):
    monkeypatch.setattr(action_log, "INTERLEAVED_ACTIONS", 10)
    write_log(500)
    seen, lines = [], action_log._lines_backwards
    monkeypatch.setattr(
        action_log, "_lines_backwards", lambda data: (seen.append(n) or n for n in lines(data))
    )
    (entry,) = json.loads(cli("log", "--limit", 1, "--json").out)
    assert [(each["target"], each["outcome"]) for each in entry["results"]] == [("order-499", "done")]
    assert len(seen) < 30


@pytest.mark.quick
def test_actions_whose_lines_interleave_are_whole_and_in_the_order_that_they_began():
    write_log(0)
    assert action_log.read_log() == []
    lines = [(1, "a", "planned"), (2, "b", "planned"), (3, "c", "done"), (2, "b", "done"), (1, "z", "done")]
    action_log.log_path().write_text("".join(log_line(*line) for line in lines))
    assert [[(each.target, each.outcome) for each in entry.results] for entry in action_log.read_log()] == [
        [("c", "done")],
        [("b", "done")],
        [("a", "planned"), ("z", "done")],
    ]
