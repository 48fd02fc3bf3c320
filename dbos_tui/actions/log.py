"""Writing the local record of applied actions: JSON lines, only ever appended to.

A transaction gets a line before it commits and another after, so no write is ever off the record.
`reads/action_log.py` reads them.
"""

import getpass
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.target import Target
from dbos_tui.model.times import iso
from dbos_tui.reads.action_log import VERSION, LogUnusable, log_path, schema_of

BEGUN = "it was being committed, and may or may not have been applied"
_RESULT_KEYS = ("target", "outcome", "reason", "new_workflow_id")


class LogWriter:
    """Appends one action's lines to the log. Creating it raises LogUnusable if the log cannot be opened."""

    def __init__(
        self, target: Target, action: str, logged: Mapping[str, Any], now: int, entry_id: str | None = None
    ) -> None:
        self._heading = {
            "version": VERSION,
            "id": entry_id or new_entry_id(),
            "time": iso(now),
            "user": _user(),
            "database": target.address,
            "schema": schema_of(target),
            "action": action,
            "logged": dict(logged),
        }
        _append(b"")

    def announce(self, results: Sequence[Result]) -> None:
        """Log these targets as about to be committed, and flush to disk. They stay `planned` until `add`
        follows.
        """
        self.add([Result(r.target, Outcome.PLANNED, BEGUN, r.new_workflow_id) for r in results], sync=True)

    def add(self, results: Sequence[Result], *, sync: bool = False) -> None:
        """Append one line with these results. With `sync`, wait until it is on disk."""
        if results:
            keyed = [{key: getattr(result, key) for key in _RESULT_KEYS} for result in results]
            _append(json.dumps({**self._heading, "results": keyed}).encode() + b"\n", sync=sync)


def new_entry_id() -> str:
    return os.urandom(8).hex()


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"


def _append(line: bytes, *, sync: bool = False) -> None:
    path = log_path()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            if line and file.tell():
                file.seek(-1, os.SEEK_END)
                line = line if file.read(1) == b"\n" else b"\n" + line  # the last line was torn
            file.write(line)
            if sync and path.is_file():
                file.flush()
                os.fsync(file.fileno())
    except OSError as error:
        raise LogUnusable(
            f"the action log {path} cannot be written: {error.strerror}; XDG_STATE_HOME moves it"
        ) from None
