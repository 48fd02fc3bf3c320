"""A queue's rates, waiting times and use of its slots."""

from dataclasses import dataclass

from dbos_tui.model.queue_throughput import Rates
from dbos_tui.model.resources import Queue


@dataclass(frozen=True, slots=True)
class LostPause:
    """A queue pause that is in this machine's action log, but has since been overwritten in the database."""

    queue: str
    paused_at: int
    paused_by: str
    overwritten_at: int  # when the row was last written


@dataclass(frozen=True, slots=True)
class QueueOutlook:
    """A queue with its measured rates, and any pause that was overwritten."""

    queue: Queue
    rates: Rates | None  # None where they could not be measured
    lost_pause: LostPause | None = None

    @property
    def name(self) -> str:
        return self.queue.name

    @property
    def drains_in(self) -> int | None:
        """Return the milliseconds until the backlog is empty, or None if never or unknown."""
        queue = self.queue
        if not queue.enqueued:
            return 0
        if queue.paused or queue.counts_capped or self.rates is None:
            return None
        return self.rates.drains_in(queue.enqueued)


@dataclass(frozen=True, slots=True)
class QueueWaitTimes:
    """Statistics of the time from being due to being started, for workflows started after `since`."""

    count: int
    median: int
    p95: int
    since: int


@dataclass(frozen=True, slots=True)
class Partition:
    """The waiting and running counts of one queue partition."""

    key: str
    enqueued: int
    pending: int


@dataclass(frozen=True, slots=True)
class SlotHolders:
    """A group of PENDING workflows, alike in name, version and executor, that occupy a queue's slots."""

    name: str
    version: str | None
    executor: str | None
    count: int
    oldest_id: str
    oldest_since: int


@dataclass(frozen=True, slots=True)
class QueueUse:
    """A queue's waiting times, busiest partitions and the workflows that occupy its slots."""

    waits: QueueWaitTimes | None
    partitions: tuple[Partition, ...]  # the busiest
    partition_count: int
    holders: tuple[SlotHolders, ...]  # the largest groups
    other_holders: int
