"""What a check reaches, what it costs, and what it says when it cannot be made."""

import json
import uuid
from contextlib import closing
from types import SimpleNamespace

import pytest

from dbos_tui.db.queries.diagnosis import late_failures
from dbos_tui.db.queries.queues import throughput
from dbos_tui.model.notes import NoteKind
from dbos_tui.model.times import DAY, HOUR, MINUTE
from dbos_tui.reads.diagnosis.why import WHY
from dbos_tui.reads.problems.read import PROBLEMS, ProblemWatch
from tests.support import PYTHON, Sdk
from tests.support.diagnosis import now
from tests.support.reading import add_workflows, inspect


def add_failures(database, name, times, message="gave up"):
    """`times` are pairs of a creation and an end."""
    error = json.dumps({"name": "Fault", "message": message})
    has_end = "workflow_input" in database.tables()
    rows = [
        {"workflow_uuid": f"{name}-{created}", "name": name, "status": "ERROR", "error": error}
        | {"serialization": "portable_json", "created_at": created, "updated_at": ended}
        | ({"completed_at": ended} if has_end else {})
        for created, ended in times
    ]
    add_workflows(database, rows)


def crowd(database, ago):
    add_failures(database, "often", [(now() - ago - n,) * 2 for n in range(0, 11_000, 10)])


@pytest.mark.parametrize(
    ("sdk", "dialect", "ago"),
    [(PYTHON, "postgres", MINUTE), (PYTHON, "sqlite", 3 * DAY), (Sdk("python", "2.14.0"), "sqlite", HOUR)],
)
def test_a_month_old_workflow_that_failed_this_hour_is_seen(empty, cli, sdk, dialect, ago):
    database = empty(sdk, dialect)
    crowd(database, ago)
    add_failures(database, "renewal", [(now() - 30 * DAY, now() - 30 * MINUTE)])
    add_failures(database, "forgotten", [(now() - 31 * DAY, now() - 30 * DAY)])

    def groups(*words):
        return {
            it["workflow_name"]: it["count"]
            for it in cli("--db", database.url, "failures", *words, "--json").json
        }

    assert groups() == {"often": 999, "renewal": 1}
    assert groups("--limit", 5, "name:often") == {"often": 5}
    summaries = [each["summary"] for each in cli("--db", database.url, "problems", "--json").json]
    assert "renewal failed: Fault: gave up" in summaries


def test_a_watch_follows_such_failures_and_says_how_far_it_looked(empty_db, monkeypatch):
    crowd(empty_db, MINUTE)
    watch = ProblemWatch()

    def names():
        return sorted(each.failures.workflow_name for each in watch.read(inspector).rows)

    with inspect(empty_db) as inspector:
        assert names() == ["often"]
        add_failures(empty_db, "renewal", [(now() - 30 * DAY, now())])
        assert names() == names() == ["often", "renewal"]
        empty_db.execute("DELETE FROM workflow_status WHERE name = 'renewal'")
        assert names() == ["often"]
        monkeypatch.setattr(late_failures, "ENDED_ROWS", 100)
        notes = [
            note for note in PROBLEMS(inspector).notes if "checked for failures only back to" in note.text
        ]
        assert [(note.kind, note.footnote) for note in notes] == [(NoteKind.CAPPED, False)]


def test_large_errors_are_read_whole_and_many_to_a_statement(empty_db):
    add_failures(empty_db, "big", [(now() - 100 * n,) * 2 for n in range(60)], "é" + "x" * 100_000)
    with inspect(empty_db) as inspector:
        inspector.now()
        run, statements = inspector.db.driver.run, []
        inspector.db.driver.run = lambda batch: statements.extend(batch) or run(batch)
        (problem,) = PROBLEMS(inspector).rows
    assert (problem.count, problem.summary[:22]) == (60, "big failed: Fault: éxx")
    assert len(statements) < 30


@pytest.fixture
def waiting(empty):
    """Twelve workflows that nothing has taken for five minutes, and a role that may only read."""
    database, role = empty(PYTHON, "postgres"), f"reader_{uuid.uuid4().hex[:8]}"
    row = {"status": "ENQUEUED", "queue_name": "_dbos_internal_queue", "priority": 0}
    times = {"created_at": now() - 5 * MINUTE, "updated_at": now() - 5 * MINUTE}
    add_workflows(database, [{"workflow_uuid": f"job-{n:02}", **row, **times} for n in range(12)])
    database.execute(
        f"CREATE ROLE {role}; GRANT USAGE ON SCHEMA dbos TO {role};"
        f" GRANT SELECT ON ALL TABLES IN SCHEMA dbos TO {role}"
    )
    return database, role, SimpleNamespace(url=f"{database.url}?options=-crole%3D{role}")


def test_a_lock_is_reported_with_the_details_that_the_role_may_see(waiting):
    database, _, reader = waiting
    with closing(database.connect()) as holder, inspect(reader) as inspector:
        holder.execute("SET application_name = 'psql'; BEGIN; SELECT 1 FROM workflow_status FOR UPDATE")
        (problem,) = PROBLEMS(inspector).rows
        assert problem.summary.endswith(
            f"seems held up by a lock of process {holder.info.backend_pid} (psql)."
        )
    assert any("pg_read_all_stats" in each.text for each in problem.evidence)


@pytest.mark.parametrize(
    ("revoked", "missed"),
    [("pg_catalog.pg_locks FROM PUBLIC", "locks on"), ("operation_outputs FROM {}", "no SELECT grant")],
)
def test_a_check_that_cannot_be_made_is_a_note_and_not_health(waiting, revoked, missed):
    database, role, reader = waiting
    with inspect(reader) as inspector:
        assert (PROBLEMS(inspector).notes, PROBLEMS(inspector).empty[:7]) == ([], "Healthy")
    database.execute(f"REVOKE SELECT ON {revoked.format(role)}")
    with inspect(reader) as inspector:
        answer, why = PROBLEMS(inspector), WHY(inspector, "job-00")
    assert (answer.rows, answer.empty) == ((), "Nothing was found to need attention.")
    (note,) = (each for each in answer.notes if each.text.startswith("not checked: "))
    assert (note.kind, note.footnote, missed in note.text) == (NoteKind.UNAVAILABLE, False, True)
    assert ["locks on" in each.text for each in why.notes] == [True] * (missed == "locks on")


def test_rates_that_the_newest_rows_cannot_show_are_a_note(empty, monkeypatch):
    database = empty(Sdk("python", "2.14.0"), "sqlite")
    row = {"status": "ENQUEUED", "queue_name": "_dbos_internal_queue", "updated_at": now()}
    add_workflows(
        database, [{"workflow_uuid": f"job-{n}", "created_at": now() - 5000 * n, **row} for n in range(30)]
    )
    monkeypatch.setattr(throughput, "FLOW_ROWS", 20)
    with inspect(database) as inspector:
        (note,) = PROBLEMS(inspector).notes
    assert note.text == "not checked: the newest rows do not show the rates of queue _dbos_internal_queue"
