"""The local record of applied actions: JSON lines, only ever appended to.

A transaction gets a line before it commits and another after, so no write is ever off the record.
Reading joins the lines that share an `id`. docs/actions.md describes the format.
"""

import getpass
import json
import mmap
import os
import re
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dbos_tui.config.folders import state_folder
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.target import PostgresTarget, Target
from dbos_tui.model.times import iso, parse_instant

VERSION = 1
BEGUN = "it was being committed, and may or may not have been applied"
# An action with the lines of more others between two of its own is listed in two parts.
INTERLEAVED_ACTIONS = 1_000
_ID = re.compile(rb'"id": ?"([^"]*)"')
_RESULT_KEYS = ("target", "outcome", "reason", "new_workflow_id")


class LogUnusable(InspectorError):
    """The log's file cannot be read or written."""


@dataclass(frozen=True)
class LogEntry:
    time: int  # epoch milliseconds
    user: str
    database: str  # Target.address, which holds no password
    action: str  # "workflow retry"
    results: tuple[Result, ...]
    logged: Mapping[str, Any] = field(default_factory=dict)  # Plan.logged
    schema: str | None = None  # SQLite has none

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(result.target for result in self.results)

    def is_about(self, target: Target) -> bool:
        return (self.database, self.schema) == (target.address, _schema_of(target))


def log_path() -> Path:
    return state_folder() / "actions.jsonl"


class Recorder:
    """Writes one action's lines. Making it proves that the log can be opened."""

    def __init__(self, target: Target, action: str, logged: Mapping[str, Any], now: int) -> None:
        self._heading = {
            "version": VERSION,
            "id": os.urandom(8).hex(),
            "time": iso(now),
            "user": _user(),
            "database": target.address,
            "schema": _schema_of(target),
            "action": action,
            "logged": dict(logged),
        }
        _append(b"")

    def announce(self, results: Sequence[Result]) -> None:
        """Before a commit, and onto the disk. They stay `planned` in the log until `add` says otherwise."""
        self.add([Result(r.target, Outcome.PLANNED, BEGUN, r.new_workflow_id) for r in results], sync=True)

    def add(self, results: Sequence[Result], *, sync: bool = False) -> None:
        if results:
            keyed = [{key: getattr(result, key) for key in _RESULT_KEYS} for result in results]
            _append(json.dumps({**self._heading, "results": keyed}).encode() + b"\n", sync=sync)


def read_log() -> list[LogEntry]:
    return list(newest_entries())


def newest_entries() -> Iterator[LogEntry]:
    """By when each began. It reads only as much of the file's end as is asked for."""
    with _mapped() as data:
        actions: OrderedDict[bytes, list[tuple[int, int]]] = OrderedDict()

        def newest() -> list[LogEntry]:
            return _joined(data[start:end] for start, end in reversed(actions.popitem(last=False)[1]))

        for line in _lines_backwards(data):
            action = found[1] if (found := _ID.search(data, *line)) else b""
            actions.setdefault(action, []).append(line)
            actions.move_to_end(action)
            if len(actions) > INTERLEAVED_ACTIONS:
                yield from newest()
        while actions:
            yield from newest()


def _joined(lines: Iterable[bytes]) -> list[LogEntry]:
    """A line that cannot be read costs only itself."""
    entries: dict[str, LogEntry] = {}
    results: dict[str, dict[str, Result]] = {}
    for line in lines:
        try:
            entry_id, entry = _parse(line)
        except (ValueError, TypeError, KeyError, RecursionError):
            continue
        entries.setdefault(entry_id, entry)
        results.setdefault(entry_id, {}).update((result.target, result) for result in entry.results)
    return [replace(entries[key], results=tuple(results[key].values())) for key in reversed(entries)]


def _schema_of(target: Target) -> str | None:
    return target.schema if isinstance(target, PostgresTarget) else None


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


@contextmanager
def _mapped() -> Iterator[mmap.mmap | bytes]:
    with ExitStack() as stack:
        data: mmap.mmap | bytes = b""
        try:
            with log_path().open("rb") as file:
                if os.fstat(file.fileno()).st_size:
                    data = stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            raise LogUnusable(f"the action log {log_path()} cannot be read: {error.strerror}") from None
        yield data


def _lines_backwards(data: mmap.mmap | bytes) -> Iterator[tuple[int, int]]:
    end = len(data)
    while end > 0:
        start = data.rfind(b"\n", 0, end - 1) + 1
        yield start, end
        end = start


def _parse(line: bytes) -> tuple[str, LogEntry]:
    record = json.loads(line.decode("utf-8-sig"))
    time = parse_instant(_text(record["time"]))
    if record["version"] != VERSION or time is None or not isinstance(record["logged"], dict):
        raise ValueError("not a line of this format")
    results = tuple(
        Result(
            _text(each["target"]),
            Outcome(each["outcome"]),
            _optional(each["reason"]),
            _optional(each["new_workflow_id"]),
        )
        for each in record["results"]
    )
    user, database, action = (_text(record[key]) for key in ("user", "database", "action"))
    entry = LogEntry(time, user, database, action, results, record["logged"], _optional(record["schema"]))
    return _text(record["id"]), entry


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("not text")
    return value


def _optional(value: object) -> str | None:
    return None if value is None else _text(value)
