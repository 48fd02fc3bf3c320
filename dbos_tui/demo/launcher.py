"""Starts the demo from the inspector's process, which never imports the SDK."""

import importlib.util
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dbos_tui.model.errors import Unreachable, UsageError

FOLDER_PREFIX = "dbos-tui-demo-"
FILE_NAME = "demo.sqlite"


def start_module(
    module: str, *arguments: str, cwd: str | None = None, stderr: int | None = None
) -> subprocess.Popen[str]:
    """Start a demo module as a detached process. It exits when its stdin closes, so also if we are killed."""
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


def find_demo() -> str:
    """Return the database path of this user's running demo. Of several, take the one that wrote last."""
    folders = Path(tempfile.gettempdir()).glob(f"{FOLDER_PREFIX}*")
    own = [each for each in folders if each.lstat().st_uid == os.getuid()]
    if not own:
        raise Unreachable("no demo is running; start `dbos-tui --demo` in another terminal first")
    return str(max(own, key=lambda folder: folder.lstat().st_mtime) / FILE_NAME)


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
