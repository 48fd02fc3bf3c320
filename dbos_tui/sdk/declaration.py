"""What differs between SDKs. Each file in `languages/` fills this in, and nothing else tests a language."""

# ruff: noqa: RUF009  (the defaults are tuples, which load in a quarter of the time of dataclasses)

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from dbos_tui.payloads.encode import Encoding
from dbos_tui.payloads.formats import TAGGED, Format
from dbos_tui.sdk.cron.fields import CronDialect


class StepRules(NamedTuple):
    first_id: int = 0
    sleeps_in_seconds: bool = False  # else a sleep records its wake time in milliseconds
    timeouts_have_length: bool = False  # the deadline row of a recv ends at the deadline, like a sleep's
    errors_wrap_as_text: bool = False  # a workflow's error quotes a step's, with no cause to compare
    unprefixed: tuple[str, ...] = ()  # built-in steps whose names do not start with "DBOS."
    untagged_are_native: bool = False  # no step has a tag, and each is in the default format


class CronRules(NamedTuple):
    dialects: tuple[CronDialect, ...]  # the newest release's first
    uses_process_zone: bool = True  # where the schedule has no zone; else UTC
    has_intervals: bool = False  # `@every 5m`, and a leading `CRON_TZ=`


class RunIdRules(NamedTuple):
    """How the time is spelled in the ID of a schedule's run."""

    tick: Callable[[datetime], str]
    trigger: Callable[[datetime], str]
    # The offset is the first of these two zones that applies, else UTC's.
    in_schedule_zone: bool = True
    in_process_zone: bool = False
    backfill_names_zone: bool = False  # its own backfill appends [Zone/Name], and so misses other runs

    def zone(self, of_schedule: str | None, of_process: str | None) -> str | None:
        """Return the name of the zone whose offset the ID uses, or None for UTC."""
        if self.in_schedule_zone and of_schedule:
            return of_schedule
        return of_process if self.in_process_zone else None


class ScheduleRules(NamedTuple):
    tags_runs: bool = True
    blank_class: str | None = None  # the class name of a plain function
    takes_empty_class: bool = True  # an empty class name counts as no class
    needs_class: bool = False  # its poll stops at any active schedule that it reads with a NULL class
    needs_zone: bool = False  # its poll fails on any schedule that it reads with a NULL zone
    unknown_zones: tuple[str, ...] = ()  # IANA names on which its poll fails as well
    takes_partition_key: bool = False
    fires_only_what_it_has: bool = False  # no run is enqueued for a workflow or queue that it lacks


class PartitionLimits(Enum):
    """Whether an SDK reads the `partition_*` columns. One that does not applies the plain limits per key."""

    READ = auto()
    READ_BY_NEWER = auto()  # by the releases that keep inputs in `workflow_input`
    IGNORED = auto()


class QueueRules(NamedTuple):
    partition_limits: PartitionLimits = PartitionLimits.READ
    obeys_partition_flag: bool = False  # `partition_queue` alone makes the plain limits count per key
    dies_at_zero_concurrency: bool = False  # the queue's listener does, until the process restarts
    code_outranks_row: bool = False  # a queue that its code declares ignores the table


class MessageRules(NamedTuple):
    # Where recv only casts: typed JSON and a class name, as a message in its default format.
    with_classes: Callable[[str, str | None], str] | None = None
    misfit: str | None = None  # what comes of a message that is not of the type that recv expects


class InputRules(NamedTuple):
    takes_named: bool = False
    takes_one: bool = False
    takes_exact_count: bool = False  # there are no defaults, and another count fails the workflow
    converts_portable: bool = False  # to its parameters' types, while its own format must name them
    needs_class: bool = False  # a row without one strands those that were dequeued with it


class OwnerRules(NamedTuple):
    # A release without owners writes unclaimed rows, and reads those of every application.
    in_every_release: bool = True  # else only the rows show whether the release at work has them
    starts_under_any_name: bool = False  # else 3 to 256 lowercase letters, digits, - and _


class RepairRules(NamedTuple):
    starts_children_when_cancelled: bool = False  # only a step notices the cancel
    # Releases from before this column of `workflow_status` write their outcome over a cancel.
    keeps_cancel_from: str | None = None
    # Releases with this column delete a workflow's datasource checkpoints as it returns or raises.
    clears_transactions_from: str | None = None


class DefaultDatabase(Enum):
    """Where a project keeps its system database when dbos-config.yaml has no `system_database_url`."""

    SQLITE_FILE = auto()  # beside `database_url`, else a file named after the application
    LOCAL_POSTGRES = auto()  # beside `database_url`, else on the server that the PG variables name
    DATABASE_URL = auto()  # `database_url` itself


class ProjectRules(NamedTuple):
    spellings: tuple[str, ...]  # of `language:` in dbos-config.yaml
    marker_files: tuple[str, ...]
    precedence: int  # where a folder has the markers of several SDKs, the highest wins
    default_database: DefaultDatabase


@dataclass(frozen=True, eq=False)
class Sdk:
    """Everything in which one language's SDK differs from the others."""

    name: str
    cron: CronRules
    run_ids: RunIdRules
    encodings: tuple[Encoding, ...] = ()  # those of its serializers that we can write, its default first
    steps: StepRules = StepRules()
    schedules: ScheduleRules = ScheduleRules()
    queues: QueueRules = QueueRules()
    messages: MessageRules = MessageRules()
    inputs: InputRules = InputRules()
    owners: OwnerRules = OwnerRules()
    repairs: RepairRules = RepairRules()
    project: ProjectRules | None = None

    @property
    def default_format(self) -> Format:
        """Return the format of its default serializer."""
        return next(each for each in TAGGED.values() if each.language == self.name)


def zulu(moment: datetime, precision: str) -> str:
    """Format a time as ISO 8601, with Z for UTC."""
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")


def shortest_zulu(moment: datetime) -> str:
    """Format a UTC time as ISO 8601, without trailing zeros in its fraction of a second."""
    return zulu(moment, "milliseconds").removesuffix("Z").rstrip("0").removesuffix(".") + "Z"
