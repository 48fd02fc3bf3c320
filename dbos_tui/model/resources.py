"""Queues, schedules, applications and their versions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dbos_tui.model.scope import Scope
from dbos_tui.model.stored import Stored
from dbos_tui.model.values import Payload
from dbos_tui.model.workflow import Workflow


@dataclass(frozen=True, slots=True)
class Limits:
    """A queue's limits and settings, named after the columns of the queues table."""

    concurrency: int | None = None
    worker_concurrency: int | None = None
    rate_limit_max: int | None = None
    rate_limit_period_sec: float | None = None
    partition_concurrency: int | None = None
    partition_worker_concurrency: int | None = None
    partition_rate_limit_max: int | None = None
    partition_rate_limit_period_sec: float | None = None
    polling_interval_sec: float | None = None
    priority_enabled: bool = False
    partition_queue: bool = False

    @property
    def starts_per_minute(self) -> float | None:
        most, seconds = self.rate_limit_max, self.rate_limit_period_sec
        return most * 60 / seconds if most is not None and seconds else None

    def of_each_partition(self) -> "Limits":
        """Return the per-partition limits, moved into the fields for a whole queue."""
        return Limits(
            self.partition_concurrency,
            self.partition_worker_concurrency,
            self.partition_rate_limit_max,
            self.partition_rate_limit_period_sec,
        )


@dataclass(frozen=True, slots=True)
class Queue:
    """A queue with its limits and its counts of waiting and running workflows."""

    name: str
    app: str | None = None
    limits: Limits = Limits()
    registered: bool = False  # False when only workflow rows in scope name it
    enqueued: int = 0
    pending: int = 0
    oldest_enqueued_at: int | None = None
    counts_capped: bool = False

    @property
    def paused(self) -> bool:
        return 0 in (self.limits.rate_limit_max, self.limits.concurrency)


@dataclass(frozen=True, slots=True)
class Schedule:
    """A stored schedule with its latest runs."""

    name: str
    id: str
    workflow_name: str
    cron: str
    status: str
    context: Stored | None
    app: str | None = None
    class_name: str | None = None
    zone: str | None = None
    queue: str | None = None
    automatic_backfill: bool = False
    runs: tuple[Workflow, ...] = ()  # newest first

    @property
    def paused(self) -> bool:
        return self.status == "PAUSED"


@dataclass(frozen=True, slots=True)
class MissedTicks:
    """Consecutive ticks of a schedule that have no run, between two that have one."""

    after: int
    before: int
    first: int
    last: int
    count: int
    count_capped: bool = False


@dataclass(frozen=True, slots=True)
class ScheduleOutlook:
    """A schedule with its next run and missed ticks, computed by the rules of its owner's SDK."""

    schedule: Schedule
    context: Payload | None
    language: str | None
    in_words: str | None = None
    next_run: int | None = None
    zone_is_assumed: bool = False  # the SDK uses its process's zone, and we took that for UTC
    problem: str | None = None  # why the cron text or zone cannot be read
    missed: tuple[MissedTicks, ...] = ()  # among its last runs, oldest first


@dataclass(frozen=True, slots=True)
class Version:
    """A registered application version."""

    name: str
    app: str | None
    timestamp: int
    created_at: int

    @property
    def rank(self) -> tuple[int, bool]:
        """Return a sort key that is highest for the latest version.

        SQLite may store whole seconds, so an application's own version wins a tie with an unowned one.
        """
        return self.timestamp, self.app is not None


def latest_version(versions: Iterable[Version], scope: Scope) -> Version | None:
    return max((v for v in versions if scope.includes(v.app)), key=lambda v: v.rank, default=None)


def marked_latest(versions: Sequence[Version], scope: Scope) -> list[tuple[Version, bool]]:
    """Pair each version with whether it is the latest for some application in the scope."""
    owners = scope.apps if scope.apps is not None else {v.app for v in versions if v.app is not None}
    # Of equals the first is the latest, so their places are kept.
    newest: dict[str | None, tuple[tuple[int, bool], int]] = {}
    for place, version in enumerate(versions):
        rank = (version.rank, -place)
        newest[version.app] = max(newest.get(version.app, rank), rank)
    ranks = ([newest[each] for each in (app, None) if each in newest] for app in owners or (None,))
    latest = {-max(found)[1] for found in ranks if found}
    return [(version, place in latest) for place, version in enumerate(versions)]


@dataclass(frozen=True, slots=True)
class Application:
    """An application with its versions and recent workflow counts."""

    name: str | None  # None for the unclaimed rows
    languages: tuple[str, ...]
    versions: tuple[Version, ...]  # its own, newest first
    latest: str | None  # among its own and the unowned ones
    in_flight: int
    in_flight_capped: bool
    succeeded: int  # these three count workflows created since `window_since`
    failed: int
    activity: tuple[int, ...]
    window_since: int
