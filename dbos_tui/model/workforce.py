"""The versions and executors of applications: when each last did something, and the work that it holds."""

from dataclasses import dataclass
from enum import StrEnum


class VersionState(StrEnum):
    LATEST = "latest"
    DRAINING = "draining"  # replaced, with unfinished work, and not known to be silent
    DRAINED = "drained"
    STRANDED = "stranded"  # replaced, with unfinished work, and silent: an inference


@dataclass(frozen=True, slots=True)
class Held:
    """Unfinished workflows that have these four in common. Only PENDING ones have an executor."""

    app: str | None
    version: str | None
    executor: str | None
    status: str
    count: int
    last_started: int | None
    oldest: int  # the earliest of their last updates


@dataclass(frozen=True, slots=True)
class VersionLife:
    app: str | None
    name: str
    state: VersionState
    last_seen: int | None
    in_flight: int  # PENDING, ENQUEUED, DELAYED and SUSPENDED


@dataclass(frozen=True, slots=True)
class ExecutorLife:
    """Processes that share an ID and a version count as one."""

    app: str | None
    version: str | None
    id: str
    last_seen: int | None
    held: int  # PENDING workflows
    is_silent: bool  # which an idle one is too


@dataclass(frozen=True, slots=True)
class Workforce:
    versions: tuple[VersionLife, ...]  # the registered ones, and those that only unfinished work names
    executors: tuple[ExecutorLife, ...]  # last seen first
    since: int  # how far back the search for signs of life reached
    capped: bool  # there is more unfinished work than was counted, so "drained" is not sure
