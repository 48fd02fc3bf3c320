"""The unfinished work of a version, as `app drain` reports it."""

from dataclasses import dataclass
from enum import StrEnum


class WorkState(StrEnum):
    """What an unfinished workflow is doing or waiting for."""

    RUNNING = "running"
    QUEUED = "queued"
    DELAYED = "delayed"
    SLEEPING = "sleeping"
    WAITING_MESSAGE = "waiting-message"
    WAITING_CHILD = "waiting-child"
    SUSPENDED = "suspended"


@dataclass(frozen=True, slots=True)
class UnfinishedGroup:
    """Unfinished workflows that have the same name and are in the same state."""

    name: str
    doing: WorkState
    workflow_ids: tuple[str, ...]  # oldest first
    until: int | None  # when the last of their waits runs out


@dataclass(frozen=True, slots=True)
class DrainResult:
    """The result of `app drain`: how long it waited, in milliseconds, and what is still unfinished."""

    version: str
    in_flight: int
    waited: int
    remaining: tuple[UnfinishedGroup, ...] = ()
