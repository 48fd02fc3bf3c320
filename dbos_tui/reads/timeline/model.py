"""The values of a timeline."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

from dbos_tui.model.filters import Filter, Term
from dbos_tui.model.notes import Note
from dbos_tui.model.periods import filter_of, time_term

MOST_BUCKETS = 60  # and up to two more, since a period seldom begins at a round time


class EventKind(StrEnum):
    """The kinds of event. Of several that share a cell on the axis, the first kind here is shown."""

    FAILURES_BEGAN = "failures-began"
    DEPLOY = "deploy"
    REPAIR = "repair"
    FAILURES_STOPPED = "failures-stopped"
    SILENCE = "silence"
    MISSED_TICKS = "missed-ticks"


ONLY_DEPLOYS = frozenset({EventKind.DEPLOY})


@dataclass(frozen=True, slots=True)
class Event:
    """Something that happened at one time, with a filter for the workflows concerned."""

    time: int
    kind: EventKind
    text: str
    filter: str
    size: int = 0  # how much it matters among those of its kind


class Detail(Enum):
    """What a timeline records for each bucket, besides the counts."""

    NONE = auto()
    VERSIONS = auto()
    DEPTH = auto()
    DURATIONS = auto()


@dataclass(frozen=True)
class Subject:
    """What a timeline shows: which workflows, what detail for each bucket, and which kinds of event."""

    query: Filter = field(default_factory=Filter)  # without the terms that set the period
    detail: Detail = Detail.NONE
    schedule: str | None = None  # the query is for this schedule's runs, which are found by their IDs
    kinds: frozenset[EventKind] = frozenset(EventKind)

    def query_with(self, *terms: Term) -> Filter:
        """Return the subject's filter with these terms added."""
        return filter_of([*self.query.terms, *terms])

    def filter_with(self, *terms: Term) -> str:
        return self.query_with(*terms).text


@dataclass(slots=True)
class Bucket:
    """The workflows that were created in one interval, and those that ended in it."""

    start: int
    end: int
    started: float = 0
    succeeded: float = 0
    failed: float = 0
    cancelled: float = 0
    forks: int = 0  # starts and ends of forks, unweighted
    first_end: int | None = None
    last_end: int | None = None
    oldest: int | None = None  # the earliest creation of a workflow that ended here
    oldest_failure: int | None = None
    # Starts by version or by present status, or else ends by duration, as `Subject.detail` says.
    parts: Counter[str | int | None] = field(default_factory=Counter)

    @property
    def ended(self) -> float:
        return self.succeeded + self.failed + self.cancelled


@dataclass(frozen=True)
class Timeline:
    """Consecutive buckets of one width, and the events in their period, oldest first."""

    subject: Subject
    width: int
    buckets: Sequence[Bucket]
    events: Sequence[Event] = ()
    notes: Sequence[Note] = ()
    is_sampled: bool = False
    has_all_failures: bool = True
    scanned: int = 0  # rows, as a measure of what it cost to read
    later: Sequence[Bucket] = ()  # from its end until now, where a depth is counted back from now

    @property
    def since(self) -> int:
        return self.buckets[0].start

    @property
    def until(self) -> int:
        return self.buckets[-1].end

    @property
    def active(self) -> list[Bucket]:
        """Return the buckets in which something started or ended."""
        return [each for each in self.buckets if each.started or each.ended]


def created_between(since: int, until: int) -> tuple[Term, Term]:
    return time_term("since", since), time_term("until", until)


def ended_between(since: int, until: int) -> tuple[Term, Term]:
    return time_term("ended-since", since), time_term("ended-until", until)


def earliest(times: Iterable[int | None]) -> int | None:
    return min((int(each) for each in times if each is not None), default=None)
