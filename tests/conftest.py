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
    """The run's server, as a superuser."""
    return pytestconfig.stash[RUN].postgres_url()


@pytest.fixture(scope="session")
def sdk_client():
    """sdk_client(sdk, database, application=None)"""
    clients = SdkClients()
    yield clients
    clients.close()


@pytest.fixture(scope="module")
def databases(pytestconfig):
    """Every database lasts until the end of the test module that asked for it."""
    maker = pytestconfig.stash[RUN].databases()
    yield maker
    maker.drop_all()


@pytest.fixture(scope="module")
def empty(databases):
    """empty(sdk, dialect)"""
    return functools.partial(histories.empty, databases)


@pytest.fixture(scope="module")
def seeded(databases):
    """seeded(sdk, dialect)"""
    return functools.partial(histories.seeded, databases)


@pytest.fixture(scope="module")
def shared(databases):
    """shared(dialect)"""
    return functools.partial(histories.shared, databases)


@pytest.fixture(scope="module")
def hostile(databases):
    """hostile(dialect)"""
    return functools.partial(hostile_history, databases)


@pytest.fixture(scope="module")
def sample(databases):
    """sample("go"), sample("java") or sample("both")"""
    return functools.partial(samples.sample, databases)


@pytest.fixture(scope="module")
def scale(databases):
    """scale(n=20_000, now_ms=None)"""
    return functools.partial(samples.scale, databases)


@pytest.fixture(scope="module", params=DIALECTS)
def dialect(request):
    return request.param


@pytest.fixture(scope="module", params=MATRIX, ids=lambda pair: f"{pair[0]}-{pair[1]}")
def release(request):
    """Each (sdk, dialect) of the matrix."""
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
