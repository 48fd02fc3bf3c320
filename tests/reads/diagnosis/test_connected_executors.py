"""Executors that `pg_stat_activity` names."""

import subprocess
from pathlib import Path

import pytest

from dbos_tui.db.queries.applications.connected_executors import read_connected_executors
from dbos_tui.model.connected_executors import ConnectedExecutors
from tests.support import PYTHON, TYPESCRIPT, LiveApp, wait_for
from tests.support.diagnosis import Scene
from tests.support.reading import inspect

MANUAL = Path(__file__).parents[3] / "docs" / "monitoring.md"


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


@pytest.mark.quick
@pytest.mark.parametrize(("executor", "version"), [("local", "v1"), ("pod", ""), ("pod", "v" * 45)])
def test_a_name_that_another_process_could_share_proves_nothing(executor, version):
    name = f"dbos_transact_{executor}_{version}"[:63]
    assert not ConnectedExecutors(frozenset([name])).includes(executor, version)


def test_the_manuals_line_makes_a_python_executor_connected(empty, cli):
    database = empty(PYTHON, "postgres")
    program = "\n".join(
        [
            "import sys; from dbos import DBOS, DBOSConfig; executor_id, version = 'pod_1', 'v_1'",
            MANUAL.read_text(encoding="utf-8").split("```python\n")[1].split("```")[0],
            "DBOS(config={**config, 'system_database_url': sys.argv[1]}); DBOS.launch()",
            "print('launched', flush=True); sys.stdin.read()",
        ]
    )
    command = [PYTHON.command()[0][0], "-c", program, database.url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "launched\n"
            (executor,) = cli("--db", database.url, "app", "executors", "--json").json
        finally:
            process.kill()
    assert [executor[key] for key in ("executor_id", "application_version", "connected")] == [
        "pod_1",
        "v_1",
        True,
    ]


def test_an_old_version_is_stranded_only_once_its_executor_is_no_longer_connected(empty):
    database = empty(TYPESCRIPT, "postgres")
    with LiveApp(TYPESCRIPT, database, executor_id="pod_1") as old:
        old.wait_for_step(old.start("blocker", "long", id="long"), "reserve")
        LiveApp(TYPESCRIPT, database, version="v2").launch().kill()
        assert Scene(database).codes("long", minutes=60) == "old-version"
    wait_for(lambda: Scene(database).trouble(minutes=60) == [("old-version", "long")])
