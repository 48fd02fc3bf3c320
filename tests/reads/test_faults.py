"""An open Inspector meets locks, timeouts, lost connections, deletions and missing grants."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from dbos_tui.db.postgres import driver as postgres
from dbos_tui.db.sql import sql
from dbos_tui.model.errors import Cancelled, NotFound, QueryFailed, SchemaChanged, Unreachable
from dbos_tui.reads.applications.listing import applications
from dbos_tui.reads.schedules.listing import schedules
from dbos_tui.reads.workflows.detail import complete_detail
from tests.support import PYTHON, wait_for
from tests.support.proxy import Proxy
from tests.support.reading import found, inspect, queues, sessions

ENDLESS = sql("WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n) SELECT count(*) FROM n")
ASLEEP = "wait_event = 'PgSleep'"


@pytest.fixture(scope="module")
def database(seeded):
    return seeded(PYTHON, "postgres")


@pytest.fixture
def inspector(database):
    with inspect(database) as inspector:
        assert works(inspector)
        yield inspector
    wait_for(lambda: not sessions(database))


def works(inspector):
    return found(inspector, "id:order-1") == ["order-1"]


def test_the_read_connection_cannot_write(seeded_db):
    with inspect(seeded_db) as inspector:
        with pytest.raises((QueryFailed, Unreachable), match=r"read-?only"):
            inspector.db.rows(sql("DELETE FROM @workflow_status"))
        assert works(inspector)


def test_a_read_can_be_interrupted_from_another_thread(seeded_db):
    with inspect(seeded_db) as inspector, ThreadPoolExecutor() as threads:
        reading = threads.submit(inspector.db.rows, ENDLESS)
        wait_for(lambda: inspector.interrupt() or reading.done())
        assert isinstance(reading.exception(), Cancelled)
        assert works(inspector)


def test_a_workflow_that_retention_deletes_is_not_found(seeded_db):
    with inspect(seeded_db) as inspector:
        assert complete_detail(inspector, "parent-1.1").parent.id == "parent-1"
        seeded_db.execute("DELETE FROM workflow_status WHERE workflow_uuid = 'parent-1'")
        assert complete_detail(inspector, "parent-1.1").parent is None
        with pytest.raises(NotFound, match="parent-1"):
            complete_detail(inspector, "parent-1")


def test_a_dropped_table_fails_one_read_and_later_reads_work_without_it(seeded_db):
    with inspect(seeded_db) as inspector:
        assert complete_detail(inspector, "publisher-1").streams
        seeded_db.execute("DROP TABLE streams")
        with pytest.raises(SchemaChanged):
            complete_detail(inspector, "publisher-1")
        detail = complete_detail(inspector, "publisher-1")
    assert (len(detail.events), list(detail.unavailable)) == (2, ["streams"])
    assert not detail.denied  # gone, which is not the same as forbidden


def test_reads_use_one_named_connection_that_idles_outside_any_transaction(database, inspector):
    for read in (queues, schedules, applications):
        assert read(inspector)
    with pytest.raises(QueryFailed, match="division by zero"):
        inspector.db.rows(sql("SELECT 1 / 0"))
    assert len(sessions(database)) == 1
    assert sessions(database, "state = 'idle' AND application_name = 'dbos-tui read'") == sessions(database)


def test_a_connection_killed_while_idle_is_replaced_without_an_error(database, inspector):
    database.execute("SELECT pg_terminate_backend(?, 10000)", sessions(database))
    assert works(inspector)


def test_a_locked_table_fails_only_what_reads_it(database, inspector):
    with closing(database.connect()) as holder, holder.transaction():
        holder.execute("LOCK workflow_schedules")
        with pytest.raises(QueryFailed, match="holds a lock"):
            schedules(inspector)
        assert works(inspector)
    assert len(schedules(inspector)) == 2


def test_a_statement_times_out_on_the_server(database, inspector, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(QueryFailed, match="statement timeout"):
        patch.setattr(postgres, "STATEMENT_SECONDS", 0.1)
        inspector.db.rows(sql("SELECT pg_sleep(60)"))
    assert sessions(database, ASLEEP) == []
    assert works(inspector)


def test_an_unresponsive_server_gives_an_error_and_the_next_read_reconnects(database, monkeypatch):
    with Proxy(database) as proxy, inspect(proxy) as inspector:
        assert works(inspector)
        proxy.silence()
        with monkeypatch.context() as patch, pytest.raises(Unreachable, match="stopped answering"):
            patch.setattr(postgres, "STATEMENT_SECONDS", 0.1)
            patch.setattr(postgres, "SILENCE_MARGIN_SECONDS", 1)
            works(inspector)
        proxy.resume()
        assert works(inspector)
        proxy.cut()
        assert works(inspector)


def test_a_workflow_opens_in_one_round_trip(database):
    with Proxy(database) as proxy, inspect(proxy) as inspector:
        assert works(inspector)
        before = proxy.round_trips
        assert complete_detail(inspector, "publisher-1").streams
        assert proxy.round_trips == before + 1


def test_times_are_the_databases_not_this_machines(database, monkeypatch):
    monkeypatch.setattr(postgres.time, "time", lambda: 4e9)
    with inspect(database) as inspector:
        assert found(inspector, "id:order-1 since:1d") == ["order-1"]
