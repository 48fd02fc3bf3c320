"""A workflow and its steps, events, messages and streams."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dbos_tui.model import status
from dbos_tui.model.list_columns import FieldValue
from dbos_tui.model.stored import Stored

INTERNAL_QUEUE = "_dbos_internal_queue"
NO_TOPIC = "__null__topic__"
# The suspend_key of a workflow that waits for one result (its ID follows), or for the first of several.
AWAITS_RESULT = "__dbos_result__:"
AWAITS_FIRST_RESULT = "__dbos_wait_first__"


class Position(NamedTuple):
    """A place in the workflow listing. With no ID, it is past every row of that millisecond."""

    created_at: int
    workflow_id: str | None


class ValueMatch(NamedTuple):
    """The place at which a filter found a stored value."""

    part: str  # input, output, error, attribute, step, step error, event, earlier event, message or stream
    name: str | None = None  # of the step, or the key or topic
    function_id: int | None = None
    path: str = ""  # inside the payload


class Workflow(NamedTuple):
    """A row of workflow_status without its payloads. It is a tuple because listings make millions."""

    id: str
    status: str
    name: str
    created_at: int
    updated_at: int
    app: str | None = None
    version: str | None = None
    queue: str | None = None
    partition_key: str | None = None
    priority: int | None = None
    executor: str | None = None
    recovery_attempts: int | None = None
    started_at: int | None = None
    completed_at: int | None = None
    deadline: int | None = None
    delay_until: int | None = None
    parent_id: str | None = None
    forked_from: str | None = None
    was_forked: bool | None = None
    schedule: str | None = None
    suspend_key: str | None = None
    serialization: str | None = None
    first_started_at: int | None = None  # before `started_at`, if it was recovered or resumed
    framework: str | None = None
    outcome: str | None = None  # the status that its framework means, where the stored one is wrong
    matches: tuple[ValueMatch, ...] = ()  # only from a search for a value
    fields: tuple[tuple[str, FieldValue], ...] = ()  # only from a listing with added columns, by name

    @property
    def true_status(self) -> str:
        """Return the status, corrected where a framework stores a misleading one."""
        return self.outcome or self.status

    @property
    def position(self) -> Position:
        return Position(self.created_at, self.id)

    @property
    def is_active(self) -> bool:
        return self.status in status.ACTIVE

    @property
    def ended_at(self) -> int | None:
        """Return when the workflow finished, or None. Schemas without completed_at give its last update."""
        return (self.completed_at or self.updated_at) if self.status in status.FINISHED else None

    @property
    def took(self) -> int | None:
        """Return the milliseconds from its first start (or creation) to its end, or None if unfinished."""
        end = self.ended_at
        return None if end is None else max(end - (self.first_started_at or self.created_at), 0)

    @property
    def first_start_is_lost(self) -> bool:
        """Return whether `took` may include queue time, as it was recovered before recording a step."""
        was_queued = self.queue not in (None, INTERNAL_QUEUE)
        was_recovered = (self.recovery_attempts or 0) > 1
        return (
            was_queued and was_recovered and self.first_started_at in (self.created_at, self.delay_until or 0)
        )


@dataclass(frozen=True, slots=True)
class Step:
    """A recorded step with its output or error."""

    function_id: int
    name: str
    output: Stored | None = None
    error: Stored | None = None
    child_id: str | None = None
    child_status: str | None = None  # None too when the child is gone
    started_at: int | None = None
    completed_at: int | None = None
    key: str | None = None  # the event or stream that it wrote
    copied: bool = False  # by a fork, from its original

    @property
    def failed(self) -> bool:
        return self.error is not None

    @property
    def took(self) -> int | None:
        if self.started_at is None or self.completed_at is None:
            return None
        return max(self.completed_at - self.started_at, 0)


@dataclass(frozen=True, slots=True)
class Event:
    key: str
    value: Stored


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    topic: str | None
    value: Stored
    sent_at: int
    read: bool  # schemas without `consumed` delete a message as it is read


@dataclass(frozen=True, slots=True)
class StreamValue:
    key: str
    offset: int
    value: Stored


@dataclass(frozen=True, slots=True)
class Stream:
    key: str
    length: int  # rows, an end marker included
    last: Stored


class Payloads(NamedTuple):
    input: Stored | None = None
    output: Stored | None = None
    error: Stored | None = None


@dataclass(frozen=True)
class WorkflowDetail:
    """Everything about one workflow but its steps, which come in pages."""

    workflow: Workflow
    columns: Mapping[str, str | None]  # the whole row but its payloads as text, unknown columns too
    payloads: Payloads
    events: tuple[Event, ...]
    messages: tuple[Message, ...]
    streams: tuple[Stream, ...]
    stream_values: tuple[StreamValue, ...]
    object_state: tuple[Event, ...]
    parent: Workflow | None
    original: Workflow | None
    children: tuple[Workflow, ...]
    forks: tuple[Workflow, ...]
    capped: frozenset[str]  # names of the fields above that hold only their first rows
    unavailable: Mapping[str, str]  # field or payload name -> why it cannot be read
    denied: frozenset[str]  # those of them that are there, but that this role may not read

    def streams_with_values(self) -> list[tuple[Stream, list[StreamValue]]]:
        values: dict[str, list[StreamValue]] = {}
        for item in self.stream_values:
            values.setdefault(item.key, []).append(item)
        return [(stream, values.get(stream.key, [])) for stream in self.streams]


@dataclass(frozen=True, slots=True)
class Chunk:
    """The workflows that one bounded statement of a listing found, and how far it searched."""

    rows: tuple[Workflow, ...]
    reached: Position | None  # everything up to here was searched; None at the end of the table
    pinned: bool = False  # found by its whole ID, so outside the order and the scope


@dataclass(frozen=True, slots=True)
class Activity:
    """A histogram of workflow counts, in equal time buckets from `since` until `until`."""

    buckets: tuple[int, ...]
    since: int
    until: int


class NewerCount(NamedTuple):
    """How many matches are newer than a row, and how many of those failed."""

    total: int
    failed: int
    capped: bool  # only the newest workflows were looked at


class LanguageSample(NamedTuple):
    """A workflow picked for one application and serialization tag, to infer the language from."""

    app: str | None
    tag: str | None
    workflow_id: str


def step_name_variants(typed: str) -> tuple[str, str]:
    """Return the typed step name both as it is and with the `DBOS.` prefix that screens leave out."""
    return typed, f"DBOS.{typed}"
