"""Starts the demo from the inspector's process, which never imports the SDK."""

import importlib.util
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from dbos_tui.model.errors import Unreachable, UsageError


def start_module(
    module: str, *arguments: str, cwd: str | None = None, stderr: int | None = None
) -> subprocess.Popen[str]:
    """A child that has no terminal, and that exits when its stdin closes: so also when we are killed."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.{module}", *arguments],
        # The SDK lets DBOS variables override its configuration, which could point it at a real database.
        env={name: value for name, value in os.environ.items() if not name.startswith("DBOS")},
        cwd=cwd,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        start_new_session=True,
    )


@contextmanager
def running_demo() -> Iterator[str]:
    """Yield the URL of a temporary SQLite database that a shop and its billing service are working on."""
    if importlib.util.find_spec("dbos") is None:
        raise UsageError(
            "The demo needs the dbos package. In the project's folder, run: pip install '.[demo]'"
        )
    # Leaving this block closes the supervisor's stdin and waits while it clears up.
    with start_module("supervisor", stderr=subprocess.STDOUT) as supervisor:
        assert supervisor.stdout
        answer = ""
        for answer in map(str.strip, supervisor.stdout):
            if answer.startswith("sqlite:"):
                yield answer
                return
    raise Unreachable(f"The demo did not start: {answer or 'its process was stopped'}")
