"""Answers with their evidence: why a workflow waits, what failed together, what needs attention."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from dbos_tui.model.hazards import OptionValue
from dbos_tui.model.notes import Note

# The option of a remedy that resumes PENDING work, where the evidence is that its process has gone.
EXECUTOR_GONE: Mapping[str, str | bool] = {"executor-gone": True}


class Code(StrEnum):
    """The stable name of each kind of diagnosis. Reasons are sorted in this order, worst first."""

    APP_UNREGISTERED = "app-unregistered"
    QUEUE_UNKNOWN = "queue-unknown"
    PARTITION_KEY_MISSING = "partition-key-missing"
    OLD_VERSION = "old-version"
    APP_INACTIVE = "app-inactive"
    DEADLOCK = "deadlock"
    QUEUE_LOCKED = "queue-locked"
    EXECUTOR_SILENT = "executor-silent"
    SCHEDULE_OVERDUE = "schedule-overdue"
    RECOVERY_LOOP = "recovery-loop"
    PAST_DEADLINE = "past-deadline"
    NEVER_STARTED = "never-started"
    STALLED = "stalled"
    TRAFFIC_STOPPED = "traffic-stopped"
    REGRESSION = "regression"
    FAILURES = "failures"
    STEP_ERRORS = "step-errors"
    WAIT_TIMEOUTS = "wait-timeouts"
    MISSED_TICKS = "missed-ticks"
    PAUSE_LOST = "pause-lost"
    QUEUE_PAUSED = "queue-paused"
    QUEUE_GROWING = "queue-growing"
    QUEUE_FULL = "queue-full"
    RATE_LIMITED = "rate-limited"
    UNREAD_MESSAGE = "unread-message"
    WAITING_CHILD = "waiting-child"
    WAITING_MESSAGE = "waiting-message"
    SLEEPING = "sleeping"
    DELAYED = "delayed"
    BEHIND_OTHERS = "behind-others"
    RUNNING = "running"

    @property
    def rank(self) -> int:
        """Return the code's position in the sort order. 0 is the most serious."""
        return list(Code).index(self)


@dataclass(frozen=True, slots=True)
class Evidence:
    """A fact that supports a diagnosis, with at most one link: a workflow, a queue or a filter."""

    text: str
    workflow_id: str | None = None
    queue: str | None = None
    filter: str | None = None


@dataclass(frozen=True, slots=True)
class Remedy:
    """A suggested fix. With no `action`, it is something to do outside this program."""

    text: str
    action: str | None = None  # such as "workflow resume"
    targets: tuple[str, ...] = ()
    options: Mapping[str, OptionValue] = field(default_factory=dict)  # by flag name; True for a switch
    blanks: tuple[str, ...] = ()  # what the person has to fill in, such as "--concurrency=N"
    matched_by: str | None = None  # a filter that stands for the targets
    command: str | None = None  # for a shell; the read fills it in, since it knows the connection
    ways: tuple["Remedy", ...] = ()  # for what its action would skip; the text of each is its condition


@dataclass(frozen=True, slots=True)
class Reason:
    """One cause of a workflow not having finished, with its evidence and remedy."""

    code: Code
    summary: str
    evidence: tuple[Evidence, ...] = ()
    certain: bool = True
    trouble: bool = False  # False for an ordinary wait
    remedy: Remedy | None = None
    heading: str = ""  # for people, where the code would mislead


@dataclass(frozen=True, slots=True)
class Verdict:
    """The answer to `workflow why`: one sentence, and the reasons behind it."""

    sentence: str
    reasons: tuple[Reason, ...]  # the main cause comes first; none for a finished workflow
    starts_in: int | None = None  # milliseconds, by its queue's measured rate
    notes: tuple[Note, ...] = ()  # what could not be checked
    advises: bool = False  # the sentence ends in advice, so it must be read whole


@dataclass(frozen=True, slots=True)
class Episode:
    """One outbreak of a failure: consecutive failures with no sign between them that the cause had gone."""

    began: int
    last_failure: int
    count: int
    ongoing: bool  # too few runs have got past the step since to show that it stopped
    opening_gap: int = field(default=0, compare=False)  # the mean time between its first few failures


@dataclass(frozen=True, slots=True)
class FailureGroup:
    """Failed workflows that share a name, a failing step, an error type and a message pattern."""

    workflow_name: str
    step_name: str | None  # None when it raised in its own body
    error_type: str
    message: str  # with IDs, numbers and times masked where they differ
    count: int
    first_seen: int
    last_seen: int
    activity: tuple[int, ...]  # equal buckets, over the same time for all groups of one read
    versions: tuple[str, ...]
    retried: int
    workflow_ids: tuple[str, ...]  # newest first
    unretried_ids: tuple[str, ...] = ()
    key: str = ""  # the same from one read to the next, while `message` can change
    filter: str = ""  # a term that matches this group and no other
    episodes: tuple[Episode, ...] = ()  # newest first
    successes_since: int = 0  # runs that got past the step after the last failure
    successes_capped: bool = False  # there may be more
    # What became of the work that was retried. A retry of a retry is counted once.
    recovered: int = 0
    failed_again: int = 0
    retrying: int = 0

    @property
    def ongoing(self) -> bool:
        return bool(self.episodes) and self.episodes[0].ongoing

    @property
    def error(self) -> str:
        return ": ".join(filter(None, (self.error_type, self.message)))


@dataclass(frozen=True, slots=True)
class Failures:
    """The failure groups found by one read, and how far back it looked."""

    groups: tuple[FailureGroup, ...] = ()  # those still failing first, then the largest
    read_back_to: int | None = None  # creation time of the oldest workflow looked at
    complete: bool = True
    ignored: int = 0  # read, but in no group


@dataclass(frozen=True, slots=True)
class Problem:
    """One entry of `problems`: something that needs attention, with the workflows that it affects."""

    key: str  # the same from one poll to the next
    code: Code
    summary: str
    count: int
    certain: bool = True
    evidence: tuple[Evidence, ...] = ()
    remedy: Remedy | None = None
    workflow_ids: tuple[str, ...] = ()
    filter: str | None = None  # matches the workflows concerned, where a filter can
    schedule: str | None = None
    failures: FailureGroup | None = None
    count_capped: bool = False  # there may be more
    ongoing: bool = True  # False once it has stopped happening, and only its effects are left

    @property
    def unrepaired(self) -> int:
        """Return the number of affected workflows, minus the failed ones that have been retried."""
        return self.count - (self.failures.retried if self.failures else 0)
