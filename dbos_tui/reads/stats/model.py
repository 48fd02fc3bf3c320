"""The results of `stats` and `contrast`."""

import re
from dataclasses import dataclass
from typing import NamedTuple

GROUPINGS = ("name", "step", "queue", "version", "executor", "app")


class StoredField(NamedTuple):
    """An attribute, or a place in the input."""

    key: str  # of the filter term: "attr" or "arg"
    path: str


class FieldChoice(NamedTuple):
    """A stored field that statistics can be grouped by, and how many values a sample had in it."""

    by: str
    values: int


def stored_field(by: str) -> StoredField | None:
    """Return the field that `attr.KEY`, `arg.PATH` or `arg[N]` names, or None for any other text."""
    found = re.fullmatch(r"(attr(?=\.)|arg)(?:\.|(?=\[))(.+)", by, re.DOTALL)
    return StoredField(*found.groups()) if found else None


@dataclass(frozen=True, slots=True)
class Figures:
    """Counts, durations and tokens of a group of workflows or steps.

    A percentile is the nearest rank, so some run took exactly that long.
    """

    count: int = 0  # the unfinished and the cancelled too
    failed: int = 0
    cancelled: int = 0
    unfinished: int = 0
    p50_ms: int | None = None
    p95_ms: int | None = None
    max_ms: int | None = None
    queued_p50_ms: int | None = None
    queued_p95_ms: int | None = None
    activity: tuple[int, ...] = ()  # runs, in equal parts of the period
    failed_activity: tuple[int, ...] = ()
    p50_trend_ms: tuple[int | None, ...] = ()
    sampled: bool = False
    has_only_counted_failures: bool = False  # the sample met none of its runs that succeeded or failed
    input_tokens: int | None = None  # None where no call to a model was found
    output_tokens: int | None = None
    cost_usd: float | None = None
    tokens_sampled: bool = False

    @property
    def failure_rate(self) -> float | None:
        """Return the share that failed among finished runs that were not cancelled, or None if there are
        none or the sample met none.
        """
        ended = self.count - self.cancelled - self.unfinished
        return min(self.failed / ended, 1.0) if ended > 0 and not self.has_only_counted_failures else None

    def measure(self, name: str) -> float | None:
        """Return the named figure for comparing: a rate for "failed" and "cancelled", or else its value."""
        if name == "cancelled":
            finished = self.count - self.unfinished
            return self.cancelled / finished if finished > 0 else None
        return self.failure_rate if name == "failed" else getattr(self, name)


@dataclass(frozen=True, slots=True)
class StatsRow:
    """The figures of one name, queue or other key, with those of its baseline when comparing."""

    by: str
    key: str | None  # None for the workflows that have no queue, version and so on
    figures: Figures
    baseline: Figures | None = None
    differs: tuple[str, ...] = ()  # names of the figures whose difference from the baseline is real
    may_differ: tuple[str, ...] = ()  # enough for a regression, though it could be chance among so many
    hidden_as: str | None = None  # what to show for a key that is a secret, or is kept from an agent


@dataclass(frozen=True, slots=True)
class Trait:
    """A value that is more common among some workflows than among the rest."""

    field: str  # version, attr.tenant, input.currency
    value: str
    count: int
    total: int
    baseline_count: int
    baseline_total: int
    p_value: float  # after allowing for the number of values tried
    filter: str | None  # those of the workflows that have it; None where that would spell a secret

    @property
    def share(self) -> float:
        return self.count / self.total

    @property
    def baseline_share(self) -> float:
        return self.baseline_count / self.baseline_total
