"""How a queue is getting on: its rates, how long work waits, and what fills it."""

from dataclasses import dataclass

from dbos_tui.model.queue_throughput import Rates
from dbos_tui.model.resources import Queue


@dataclass(frozen=True, slots=True)
class LostPause:
    """A pause in this machine's log that the queue's row no longer has."""

    queue: str
    paused_at: int
    paused_by: str
    overwritten_at: int  # when the row was last written


@dataclass(frozen=True, slots=True)
class QueueOutlook:
    queue: Queue
    rates: Rates | None  # None where they could not be measured
    lost_pause: LostPause | None = None

    @property
    def name(self) -> str:
        return self.queue.name

    @property
    def drains_in(self) -> int | None:
        """Milliseconds, at the measured rates. None if it does not drain, or if that is not known."""
        queue = self.queue
        if not queue.enqueued:
            return 0
        if queue.paused or queue.counts_capped or self.rates is None:
            return None
        return self.rates.drains_in(queue.enqueued)


@dataclass(frozen=True, slots=True)
class Waits:
    """From being due to being started, of the workflows that started after `since`."""

    count: int
    median: int
    p95: int
    since: int


@dataclass(frozen=True, slots=True)
class Partition:
    key: str
    enqueued: int
    pending: int


@dataclass(frozen=True, slots=True)
class Holders:
    """PENDING workflows that are alike, each of which takes a slot."""

    name: str
    version: str | None
    executor: str | None
    count: int
    oldest_id: str
    oldest_since: int


@dataclass(frozen=True, slots=True)
class QueueUse:
    waits: Waits | None
    partitions: tuple[Partition, ...]  # the busiest
    partition_count: int
    holders: tuple[Holders, ...]  # the largest groups
    other_holders: int
