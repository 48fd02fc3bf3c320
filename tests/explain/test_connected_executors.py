"""Executors that `pg_stat_activity` names."""

import pytest

from dbos_tui.db.queries.connected_executors import read_connected_executors
from dbos_tui.model.connected_executors import ConnectedExecutors
from tests.support import PYTHON, TYPESCRIPT, LiveApp, wait_for
from tests.support.reading import inspect


def is_connected(database, executor, version):
    with inspect(database) as inspector:
        return read_connected_executors(inspector.db).includes(executor, version)


def test_a_typescript_executor_is_connected_until_it_dies(empty):
    database, other = empty(TYPESCRIPT, "postgres"), empty(TYPESCRIPT, "postgres")
    with LiveApp(TYPESCRIPT, database, executor_id="pod_1"):
        assert is_connected(database, "pod_1", "v1")
        assert not is_connected(database, "pod_1", "v2")
        assert not is_connected(database, "pod_2", "v1")
        assert not is_connected(other, "pod_1", "v1")
    wait_for(lambda: not is_connected(database, "pod_1", "v1"))


def test_sqlite_shows_no_executor(empty):
    assert not is_connected(empty(PYTHON, "sqlite"), "pod_1", "v1")


@pytest.mark.parametrize(("executor", "version"), [("local", "v1"), ("pod", ""), ("pod", "v" * 45)])
def test_a_name_that_another_process_could_share_proves_nothing(executor, version):
    name = f"dbos_transact_{executor}_{version}"[:63]
    assert not ConnectedExecutors(frozenset([name])).includes(executor, version)
