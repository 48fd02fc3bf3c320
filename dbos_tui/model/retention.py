"""Storage figures, and the rules for what a prune may delete."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from dbos_tui.model.filters import Filter
from dbos_tui.model.scope import EVERYTHING, Scope

# What a row costs beside its payloads: its other columns and its index entries, as measured on Postgres.
ROW_BYTES = 250


@dataclass(frozen=True)
class Retention:
    """Which workflows to prune. A workflow is deleted only with its parent, children and forks."""

    ended_before: int
    now: int  # what the filter's times are relative to
    query: Filter = field(default_factory=Filter)
    scope: Scope = EVERYTHING
    unclaimed: bool = False
    takes_referred: bool = False  # the hazard in-use is allowed
    leaves_gaps: bool = False  # the hazard leaves-gap is allowed


class KeepReason(StrEnum):
    """Why a prune keeps an old workflow. Each value is worded to follow a count."""

    UNFINISHED = "unfinished"
    AWAITS_ARCHIVE = "awaiting the archive"
    UNCLAIMED = "unclaimed, so perhaps another application's (--unclaimed takes them)"
    REFERRED_TO = "that an unfinished workflow refers to"
    MAY_BE_LISTED = "that an unfinished workflow may have listed"
    RATE_LIMIT = "that a queue's rate limit still counts"
    ABOVE_STAYING_RUN = "that follow a scheduled run that stays"
    FAMILY = "whose parent, child or fork stays"
    HUGE_FAMILY = "in a family too large for one transaction"
    IN_USE = "whose family changed or was in use meanwhile"


class Blocker(NamedTuple):
    """A workflow that prevents others from being pruned."""

    reason: KeepReason
    workflow_id: str


@dataclass
class StorageUsage:
    """The rows and bytes that some workflows take. Payloads count at their size before compression."""

    workflows: float = 0
    steps: float = 0
    rows: float = 0
    payload_bytes: float = 0  # inputs, outputs and errors
    step_bytes: float = 0
    other_bytes: float = 0  # events, streams and messages

    @property
    def bytes(self) -> int:
        return round(self.payload_bytes + self.step_bytes + self.other_bytes + self.rows * ROW_BYTES)

    def add(self, other: "StorageUsage") -> None:
        for figure, amount in vars(other).items():
            setattr(self, figure, getattr(self, figure) + amount)

    def scaled_to(self, workflows: float) -> "StorageUsage":
        """Return these figures scaled to another number of workflows."""
        factor = workflows / self.workflows if self.workflows else 0
        return StorageUsage(
            **{figure: each * factor for figure, each in vars(self).items()} | {"workflows": workflows}
        )


@dataclass(frozen=True)
class TableUsage:
    name: str
    rows: int
    bytes: int
    dead_rows: int | None  # SQLite has none
    orphan_rows: int
    orphan_bytes: int
    sampled: bool  # its rows and orphans are estimates


@dataclass(frozen=True)
class NameUsage:
    """The storage that the workflows of one name take, and its daily growth."""

    name: str
    usage: StorageUsage
    bytes_per_day: int


@dataclass(frozen=True)
class Storage:
    """A database's size, by table and by workflow name."""

    tables: tuple[TableUsage, ...]  # both largest first
    workflows: tuple[NameUsage, ...]
    sampled: bool  # the workflows' figures are estimates
    bytes: int
    free_bytes: int | None  # SQLite's unused pages
    workflows_per_day: int
    orphans_counted: bool = True

    @property
    def bytes_per_day(self) -> int:
        return sum(each.bytes_per_day for each in self.workflows)

    @property
    def orphan_rows(self) -> int:
        return sum(each.orphan_rows for each in self.tables)

    @property
    def orphan_bytes(self) -> int:
        return sum(each.orphan_bytes for each in self.tables)

    @property
    def orphans_sampled(self) -> bool:
        return any(each.sampled for each in self.tables)
