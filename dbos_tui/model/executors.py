"""The versions and executors of applications: when each last did something, and the work that it holds."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from dbos_tui.model.resources import Version


class VersionState(StrEnum):
    LATEST = "latest"
    DRAINING = "draining"  # replaced, with unfinished work, and not known to be silent
    DRAINED = "drained"
    STRANDED = "stranded"  # replaced, with unfinished work, and silent: an inference


class UnfinishedCount(NamedTuple):
    """A count of unfinished workflows by application, version, executor and status.

    Only PENDING workflows have an executor.
    """

    app: str | None
    version: str | None
    executor: str | None
    status: str
    total: int
    last_started: int | None
    oldest: int  # the earliest of their last updates


@dataclass(frozen=True, slots=True)
class VersionSummary:
    """An application version with its state, last activity and count of unfinished workflows."""

    app: str | None
    name: str
    state: VersionState
    last_seen: int | None
    in_flight: int  # PENDING, ENQUEUED, DELAYED and SUSPENDED
    is_capped: bool  # there is more unfinished work than was counted
    registered: Version | None  # None if only unfinished work names it
    is_pinned: bool = False  # deploys probably keep it: an inference

    @property
    def sure_state(self) -> VersionState | None:
        """Return the state, or None if it looks drained only because the count was capped."""
        return None if self.is_capped and self.state is VersionState.DRAINED else self.state


@dataclass(frozen=True, slots=True)
class ExecutorSummary:
    """An executor's last activity and PENDING count. Processes that share an ID and a version count as
    one.
    """

    app: str | None
    version: str | None
    id: str
    last_seen: int | None
    held: int  # PENDING workflows
    is_silent: bool  # also True for an idle executor, unless it is connected
    is_connected: bool = False  # False where that cannot be seen, too
