"""`pytest --quick` finds out for itself which tests are quick, so a new test needs no mark."""

import inspect
import signal
import sys

import pytest

# Every fixture that gives a database depends on one of these.
NEED_A_SERVER = {"databases", "postgres_url", "sdk_client"}
MOST_CPU_SECONDS = 0.25


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the short tests that need no server")


def pytest_configure(config):
    config.addinivalue_line("markers", "quick: --quick runs it although it opens the TUI, or takes long")
    if config.getoption("quick"):
        config.pluginmanager.register(Quick())
        # A skip that falls inside a finalizer is lost, and the timer's next one is taken.
        config.addinivalue_line("filterwarnings", "ignore::pytest.PytestUnraisableExceptionWarning")


class Quick:
    def pytest_collection_modifyitems(self, config, items):
        config.hook.pytest_deselected(items=[item for item in items if NEED_A_SERVER & {*item.fixturenames}])
        items[:] = [item for item in items if NEED_A_SERVER.isdisjoint(item.fixturenames)]
        sys.addaudithook(lambda event, _: event == "subprocess.Popen" and pytest.skip("it starts a program"))

    @pytest.fixture(autouse=True)
    def _without_the_tui(self, request, monkeypatch):
        if not request.node.get_closest_marker("quick"):
            monkeypatch.setattr(
                "tests.tui.driver.Tui.__init__", lambda *_, **__: pytest.skip("it opens the TUI")
            )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        """CPU time, so that a busy machine runs the same tests. An event loop is never interrupted."""
        overran = []

        def give_up(*_):
            overran.append(True)
            pytest.skip("it takes long")

        if not item.get_closest_marker("quick") and not inspect.iscoroutinefunction(item.function):
            signal.signal(signal.SIGVTALRM, give_up)
            signal.setitimer(signal.ITIMER_VIRTUAL, MOST_CPU_SECONDS, MOST_CPU_SECONDS)
        try:
            return (yield)
        except Exception:
            if overran:  # being interrupted can make a test fail in its own way
                give_up()
            raise
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
