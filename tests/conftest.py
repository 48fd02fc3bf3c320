"""The fixtures that docs/testing.md describes."""

import functools
import os
import signal
import time

import pytest

from tests.support import DIALECTS, MATRIX, PYTHON, Sdk, histories, run_cli, samples
from tests.support.client import SdkClients
from tests.support.hostile import hostile as hostile_history
from tests.support.run import Run

pytest.register_assert_rewrite("tests.reads.problems.scenes")

RUN = pytest.StashKey[Run]()
XDG_FOLDERS = ("XDG_CONFIG_HOME", "XDG_STATE_HOME")


def pytest_configure(config):
    run = config.stash[RUN] = Run(**getattr(config, "workerinput", {}).get("run", {}))
    config.add_cleanup(run.close)
    for name in list(os.environ):
        if name.startswith(("PG", "DBOS_", "NO_COLOR", "COLUMNS", "LINES")) and not name.startswith(
            "DBOS_TUI_TEST_"
        ):
            del os.environ[name]
    os.environ.update({name: str(run.folder / name) for name in XDG_FOLDERS}, TZ="UTC")
    os.environ["SSH_CONNECTION"] = "tests"  # so that no test overwrites this desktop's clipboard
    time.tzset()
    # A run started in the background inherits SIGINT ignored, and would pass that on to its processes.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["run"] = node.config.stash[RUN].invitation()


def pytest_make_parametrize_id(val):
    return str(val) if isinstance(val, Sdk) else None


@pytest.fixture(autouse=True)
def _own_settings_folders(monkeypatch, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    for name in XDG_FOLDERS:
        monkeypatch.setenv(name, str(home / name))


@pytest.fixture(scope="session")
def cli():
    return run_cli


@pytest.fixture(scope="session")
def postgres_url(pytestconfig):
    """Return a superuser's URL for this run's Postgres server."""
    return pytestconfig.stash[RUN].postgres_url()


@pytest.fixture(scope="session")
def sdk_client():
    """Yield `sdk_client(sdk, database, application=None)`, which returns that release's own DBOSClient."""
    clients = SdkClients()
    yield clients
    clients.close()


@pytest.fixture(scope="module")
def databases(pytestconfig):
    """Yield a maker of databases, all of which are dropped at the end of the test module."""
    maker = pytestconfig.stash[RUN].databases()
    yield maker
    maker.drop_all()


@pytest.fixture(scope="module")
def empty(databases):
    """Return `empty(sdk, dialect)`, which makes a migrated database with no rows."""
    return functools.partial(histories.empty, databases)


@pytest.fixture(scope="module")
def seeded(databases):
    """Return `seeded(sdk, dialect)`, which makes a database with the standard history."""
    return functools.partial(histories.seeded, databases)


@pytest.fixture(scope="module")
def shared(databases):
    """Return `shared(dialect)`, which makes a database that several applications have used."""
    return functools.partial(histories.shared, databases)


@pytest.fixture(scope="module")
def hostile(databases):
    """Return `hostile(dialect)`, which makes the standard history with terminal escapes in its text."""
    return functools.partial(hostile_history, databases)


@pytest.fixture(scope="module")
def sample(databases):
    """Return `sample(name)`, which makes a Postgres database of the "go" or "java" sample rows, or "both"."""
    return functools.partial(samples.sample, databases)


@pytest.fixture(scope="module")
def scale(databases):
    """Return `scale(n=20_000, now_ms=None)`, which makes a Postgres database of `n` generated workflows."""
    return functools.partial(samples.scale, databases)


@pytest.fixture(scope="module", params=DIALECTS)
def dialect(request):
    return request.param


@pytest.fixture(scope="module", params=MATRIX, ids=lambda pair: f"{pair[0]}-{pair[1]}")
def release(request):
    """Return each (sdk, dialect) pair of the test matrix in turn."""
    return request.param


@pytest.fixture
def blank_db(databases, dialect):
    return databases.blank(dialect)


@pytest.fixture
def empty_db(empty, dialect):
    return empty(PYTHON, dialect)


@pytest.fixture
def seeded_db(seeded, dialect):
    return seeded(PYTHON, dialect)


@pytest.fixture
def shared_db(shared, dialect):
    return shared(dialect)
