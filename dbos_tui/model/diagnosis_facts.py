"""The facts that a diagnosis is drawn from."""

from dataclasses import dataclass
from enum import Enum, auto

from dbos_tui.model.resources import Queue
from dbos_tui.model.workflow import Step, Workflow


@dataclass(frozen=True, slots=True)
class FailingStep:
    """The last step of an unfinished workflow, when nothing has succeeded since it failed."""

    name: str
    failures: int  # in a row, among the steps that were read
    since: int | None  # when the first of those ended
    error_type: str
    sleeps_until: int | None  # the end of the sleep that followed the last failure, if one did
    is_durable_retry: bool  # that sleep is the SDK's own back-off


class Wait(Enum):
    """The kind of durable wait that a workflow is in."""

    SLEEP = auto()
    MESSAGE = auto()  # recv or getEvent: the tables do not say which


@dataclass(frozen=True, slots=True)
class UnreadMessages:
    """The messages on one topic that nothing has received."""

    topic: str | None
    count: int
    since: int


@dataclass(frozen=True, slots=True)
class LastSteps:
    """The last steps that a workflow recorded, with its open sleeps and latest failures."""

    last: tuple[Step, ...] = ()  # the last two
    waits: tuple[tuple[Step, ...], ...] = ()  # earlier sleeps that may be open, each after the step before it
    moved_at: int | None = None
    # Its own steps that have failed since one last succeeded, oldest first. Only the last has its error.
    failures: tuple[Step, ...] = ()


@dataclass(frozen=True, slots=True)
class Progress:
    """How far a started workflow had come at `read_at`."""

    read_at: int
    last_step: str | None = None
    last_step_at: int | None = None  # None too on schemas without step times
    wait: Wait | None = None
    wait_until: int | None = None
    children: tuple[Workflow, ...] = ()  # unfinished ones, oldest first
    unread: tuple[UnreadMessages, ...] = ()
    failing: FailingStep | None = None


@dataclass(frozen=True, slots=True)
class ExecutorActivity:
    """The last time at which an executor was seen to do something."""

    app: str | None
    version: str | None
    executor: str | None
    queue: str | None
    at: int


@dataclass(frozen=True, slots=True)
class RecentActivity:
    """The recent activity of executors. It replaces a heartbeat, which the tables lack."""

    signs: tuple[ExecutorActivity, ...]
    since: int  # how far back the search for them reached


@dataclass(frozen=True, slots=True)
class RateLimitStarts:
    """A count of the recent workflow starts that use up a rate limit."""

    app: str | None
    partition_key: str | None
    count: int
    first: int
    last: int


@dataclass(frozen=True, slots=True)
class QueueLoad:
    """The running and recently started workflows that count against a queue's limits, in every
    application.
    """

    queue: Queue | None  # None when it has no row
    holders: tuple[Workflow, ...] = ()
    starts: tuple[RateLimitStarts, ...] = ()
    partition_starts: tuple[RateLimitStarts, ...] = ()


@dataclass(frozen=True, slots=True)
class QueuePosition:
    """A waiting workflow's place in its queue: how many will be dequeued before it."""

    ahead: int
    exact: bool
    first_id: str | None


@dataclass(frozen=True, slots=True)
class Cohort:
    """Workflows that get the same diagnosis. `example` represents them, with the longest waiter's times."""

    example: Workflow
    ids: tuple[str, ...]
    capped: bool = False


@dataclass(frozen=True, slots=True)
class ActiveSchedule:
    """An active schedule, with its last firing and last run."""

    name: str
    app: str | None
    cron: str
    zone: str | None
    language: str | None
    fired_at: int | None
    last_run: Workflow | None = None
    workflow_name: str | None = None


@dataclass(frozen=True, slots=True)
class InferredSchedule:
    """A schedule that has no row, inferred from the times of its runs."""

    name: str
    last_run: Workflow
    ticks: tuple[int, ...]  # the last few, newest first
    pauses: tuple[int, ...] = ()  # after the same tick a day and a week earlier


@dataclass(frozen=True, slots=True)
class Lock:
    """A lock that another database session holds, with the details that this role may see."""

    pid: int | None  # a prepared transaction has none
    application_name: str | None
    state: str | None
    age: int | None  # of its transaction
    workflow_id: str | None  # None for a lock on the whole table


@dataclass(frozen=True, slots=True)
class StartConditions:
    """The input, user and roles that a workflow's row offers an executor to start it with."""

    has_input_in_row: bool
    has_input_in_table: bool  # workflow_input, which older SDK releases do not read
    has_user: bool
    roles: frozenset[str] | None  # None if the stored text is not a list of roles


class StartDifferenceKind(Enum):
    BLANK_ID = auto()
    INPUT_IN_TABLE = auto()
    NO_USER = auto()
    ROLES = auto()


@dataclass(frozen=True, slots=True)
class StartDifference:
    """One thing that sets a workflow that never began apart from the runs of its name that did."""

    kind: StartDifferenceKind
    text: str  # such as "no authenticated user"
    example_id: str | None = None  # a run that began
