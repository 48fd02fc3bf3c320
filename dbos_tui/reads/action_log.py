"""Reading this machine's log of applied actions, which `actions/log.py` writes.

The lines that share an `id` are joined into one entry. docs/actions.md describes the format.
"""

import json
import mmap
import os
import re
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from dbos_tui.config.folders import state_folder
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.target import PostgresTarget, Target
from dbos_tui.model.times import parse_instant

VERSION = 1
# An action is listed in two parts if more other actions than this were logged between two of its lines.
INTERLEAVED_ACTIONS = 1_000
_ID = re.compile(rb'"id": ?"([^"]*)"')


class LogUnusable(InspectorError):
    """The log's file cannot be read or written."""


@dataclass(frozen=True)
class LogEntry:
    """One applied action: who ran it, when, on which database, and each target's result."""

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
        """Return whether the action was applied to this database and schema."""
        return (self.database, self.schema) == (target.address, schema_of(target))


def log_path() -> Path:
    return state_folder() / "actions.jsonl"


def read_log() -> list[LogEntry]:
    """Return every logged action, newest first."""
    return list(newest_entries())


def newest_entries() -> Iterator[LogEntry]:
    """Yield the logged actions, the one that began last first. Only as much of the file is read as needed."""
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


def entries_about(noun: str) -> list[LogEntry]:
    """Return the entries of one noun's actions, such as "queue", newest first. It is cheap to poll."""
    with suppress(OSError):
        stat = log_path().stat()
        return _entries_about(noun, (log_path(), stat.st_size, stat.st_mtime_ns))
    return _entries_about.__wrapped__(noun, None)


@lru_cache(maxsize=2)
def _entries_about(noun: str, file_version: object) -> list[LogEntry]:
    """Return the logged actions of one noun, such as "queue". `file_version` only keys the cache."""
    with _mapped() as data:
        marks = re.finditer(rb'"action": ?"%b ' % noun.encode(), data)
        starts = [data.rfind(b"\n", 0, mark.start()) + 1 for mark in marks]
        return _joined(data[start : data.find(b"\n", start) + 1 or None] for start in starts)


def _joined(lines: Iterable[bytes]) -> list[LogEntry]:
    """Parse log lines and join those of one action into an entry, newest first. Unreadable lines are
    skipped.
    """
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


def schema_of(target: Target) -> str | None:
    return target.schema if isinstance(target, PostgresTarget) else None


@contextmanager
def _mapped() -> Iterator[mmap.mmap | bytes]:
    """Map the log file into memory. A missing or empty file gives empty bytes."""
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
