"""What a version still has to do."""

from dataclasses import dataclass
from enum import StrEnum


class Doing(StrEnum):
    RUNNING = "running"
    QUEUED = "queued"
    DELAYED = "delayed"
    SLEEPING = "sleeping"
    WAITING_MESSAGE = "waiting-message"
    WAITING_CHILD = "waiting-child"
    SUSPENDED = "suspended"


@dataclass(frozen=True, slots=True)
class Remainder:
    name: str
    doing: Doing
    workflow_ids: tuple[str, ...]  # oldest first
    until: int | None  # when the last of their waits runs out


@dataclass(frozen=True, slots=True)
class Drainage:
    version: str
    in_flight: int
    waited: int
    remaining: tuple[Remainder, ...] = ()
