"""Naming the code, and code that cannot be loaded."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from dbos_tui.replay.code import find_code
from tests.support import PYTHON, PYTHON_RELEASES, wait_for

ECHO = """
from dbos import DBOS
@DBOS.workflow()
def echo(*args):
    return args
"""


@pytest.fixture(scope="module")
def database(seeded):
    return seeded(PYTHON, "sqlite")


@pytest.fixture
def replay(database, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(source, code="app.py", python=PYTHON.folder):
        Path("app.py").write_text(source)
        return cli("--db", database.url, "replay", "echo-1", "--code", code, "--python", python)

    return run


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("echo-1",), "name the code to run"),
        (("--code", "app"), "either IDs or --filter"),
        (("echo-1", "--filter", "id:*", "--code", "app"), "either IDs or --filter"),
        (("--filter", "", "--code", "app"), "the filter is empty"),
        (("echo-1", "--code", "absent.py"), "there is no Python file absent.py"),
        (("echo-1", "--code", "my app"), "a file, a module or module:function"),
        (("echo-1", "--code", "app", "--python", "./absent"), "neither a Python program"),
        (("echo-1", "order-1", "--code", "app", "--debug"), "one workflow, not 2"),
    ],
)
def test_a_mistake_is_named(database, cli, arguments, message):
    result = cli("--db", database.url, "replay", *arguments)
    assert result.status == 2
    assert message in result.err


def test_a_mistyped_application_does_not_pass_for_one_with_no_work(database, cli):
    result = cli("--db", database.url, "--app", "shpo", "replay", "--filter", "is:active", "--code", "app")
    assert result.status == 1
    assert "no application named 'shpo'" in result.err


@pytest.mark.parametrize("table", ["workflow_status", "operation_outputs"])
def test_rows_that_may_be_hidden_are_refused(seeded, cli, table):
    database = seeded(PYTHON, "postgres")
    database.execute(f"CREATE ROLE {database.name}_tenant IN ROLE pg_read_all_data")
    database.execute(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
    url = f"{database.url}?options=-crole%3D{database.name}_tenant"
    result = cli("--db", url, "replay", "--filter", "is:active", "--code", "app")
    assert result.status == 1
    assert f"row security may hide rows of {table}" in result.err


def test_a_function_is_called_and_a_server_in_it_keeps_off_its_port(replay):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        serve = f"socket.create_server(('127.0.0.1', {taken.getsockname()[1]}))"
        source = f"import socket\nasync def main():\n  {serve}\n  exec({ECHO!r}, globals())\n"
        result = replay(
            source + "  DBOS(config={'name': 'shop'}).launch()\n  open('served', 'w')", "app:main"
        )
    assert result.status == 0, result.err
    assert os.listdir() == ["app.py"]


def test_a_script_in_a_package_runs_its_main_block_and_its_module_does_not(replay):
    Path("shop").mkdir()
    Path("shop/__init__.py").write_text("TAX = 20")
    main_block = "if __name__ == '__main__':\n  rate = TAX\n  DBOS(config={'name': 'shop'}).launch()"
    Path("shop/main.py").write_text(
        "from . import TAX" + ECHO.replace("return args", "return rate") + main_block
    )
    assert replay("", "shop/main.py").status == 0
    assert "unknown: importing the code does not set rate" in replay("", "shop.main").out


def test_an_error_while_loading_is_shown_with_its_last_lines(replay):
    result = replay("print('reading postgresql://ann:hunter2@db/shop')\nimport absent_library")
    assert result.status == 1
    assert result.err.startswith("dbos-tui: cannot load app.py with ")
    assert "  | ModuleNotFoundError: No module named 'absent_library'" in result.err
    assert "reading postgresql://ann:" in result.err
    assert "hunter2" not in result.err


def test_a_process_that_the_code_starts_cannot_launch_the_application(replay):
    result = replay(
        "import subprocess, sys\nsys.exit(subprocess.call([sys.executable, '-c', 'import dbos']))"
    )
    assert "it exited with status 1 before DBOS.launch()" in result.err
    assert "may not use DBOS" in result.err


def test_a_step_does_not_run_while_the_code_loads(replay):
    result = replay("from dbos import DBOS\n@DBOS.step()\ndef seed(): open('seeded', 'w')\nseed()")
    assert "it calls the step seed as a plain function while it loads, at " in result.err
    assert os.listdir() == ["app.py"]


def test_code_that_hangs_is_given_up(replay, monkeypatch):
    monkeypatch.setattr("dbos_tui.replay.process.LOAD_SECONDS", 0.5)
    assert "did not come to DBOS.launch() within 0.5 s" in replay("import time\ntime.sleep(600)").err


def test_an_old_sdk_is_refused_before_the_code_loads(replay):
    PYTHON_RELEASES[0].install()
    result = replay("open('loaded', 'w')", python=PYTHON_RELEASES[0].folder)
    assert "has dbos 2.0.0, which is too old" in result.err
    assert f"tested with dbos {', '.join(sdk.version for sdk in PYTHON_RELEASES[1:])};" in result.err
    assert os.listdir() == ["app.py"]


def test_an_sdk_without_a_hook_is_refused_before_the_code_loads(replay, tmp_path_factory, monkeypatch):
    [installed] = PYTHON.folder.glob("lib/*/site-packages/dbos")
    changed = shutil.copytree(installed, tmp_path_factory.mktemp("sdk") / "dbos") / "_sys_db.py"
    changed.write_text(changed.read_text().replace("_check_operation_execution_txn", "_look_up"))
    monkeypatch.setenv("PYTHONPATH", str(changed.parents[1]))
    result = replay("open('loaded', 'w')")
    assert "lacks _sys_db.SystemDatabase._check_operation_execution_txn" in result.err
    assert os.listdir() == ["app.py"]


@pytest.mark.parametrize(
    ("stop", "waits_in"), [(signal.SIGINT, "body"), (signal.SIGKILL, "body"), (signal.SIGKILL, "import")]
)
def test_no_process_outlives_the_command(database, tmp_path, stop, waits_in):
    wait = "print(os.getpgid(0), flush=True); threading.Event().wait()"
    source = ECHO.replace("return args", wait) if waits_in == "body" else wait
    (tmp_path / "app.py").write_text("import os, threading\n" + source)
    command = [sys.executable, "-m", "dbos_tui", "--db", database.url, "replay", "echo-1", "--debug"]
    options = ["--code", tmp_path / "app.py", "--python", PYTHON.folder]
    with subprocess.Popen([*command, *options], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(b"continue\n")
        process.stdin.flush()
        group = next(line.split()[-1].decode() for line in process.stderr if line.split()[-1].isdigit())
        assert _live_processes(group)
        process.send_signal(stop)
        wait_for(lambda: not _live_processes(group))


def _live_processes(group):
    listing = subprocess.run(["ps", "-A", "-o", "pgid=,stat="], capture_output=True, text=True).stdout
    return [
        state for pgid, state in map(str.split, listing.splitlines()) if pgid == group and "Z" not in state
    ]


def test_the_default_python_is_the_active_environment_or_else_the_projects(tmp_path, monkeypatch):
    for environment in ("active", ".venv", "project/.venv"):
        (tmp_path / environment / "bin").mkdir(parents=True)
        (tmp_path / environment / "bin" / "python").symlink_to(sys.executable)
    (tmp_path / "project" / "pyproject.toml").touch()
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "active"))
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    inside = tmp_path / "project" / "src"
    assert find_code("shop", folder=inside).python == str(tmp_path / "active/bin/python")
    monkeypatch.delenv("VIRTUAL_ENV")
    assert find_code("shop", folder=inside).python == str(tmp_path / "project/.venv/bin/python")
    shutil.rmtree(tmp_path / "project" / ".venv")
    assert find_code("shop", folder=inside).python == sys.executable
