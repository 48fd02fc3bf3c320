"""How an action is declared. Its dialog, palette entry, key help and subcommand derive from this."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any

from dbos_tui.db.connection import Connection
from dbos_tui.model.hazards import Allowance, Hazard, HazardKind, parse_hazard_kinds
from dbos_tui.model.repairs import RetryFamily
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.scope import EVERYTHING, Scope
from dbos_tui.model.target import Target
from dbos_tui.present.hazards import Invocation
from dbos_tui.reads import declaration

UNLOGGED = "applied, but the log has it as in doubt"  # a result with this reason fails the run


class Subject(Enum):
    """The kind of thing that an action's target names. The TUI fills the target in from the selection."""

    WORKFLOW = "ID"
    SCHEDULE = "NAME"
    QUEUE = "QUEUE"
    APPLICATION = "APP"
    TYPED = "TARGET"  # something that is not on screen, such as a file or a new name
    DATABASE = ""  # no target: the options say what it takes


@dataclass(frozen=True, init=False)
class ActionParam(declaration.ReadParam):
    """An action's parameter: a command-line option, and a labelled field or checkbox in its dialog."""

    label: str = ""  # without one, the dialog does not offer it
    lifts_hazard: bool = False  # the dialog offers it only when a plan meets such a hazard

    def __init__(self, name: str, label: str, *others: Any, lifts_hazard: bool = False, **named: Any) -> None:
        super().__init__(name, *others, **named)
        object.__setattr__(self, "label", label)
        object.__setattr__(self, "lifts_hazard", lifts_hazard)


ALLOW = ActionParam(
    "allow", "Allow", "go ahead despite this hazard; may be repeated", list, "HAZARD", lifts_hazard=True
)
FORCE = ActionParam("force", "Force", "go ahead despite every hazard, for the targets that are named", bool)


@dataclass(frozen=True)
class Request:
    """One use of an action: its targets, its options and the scope."""

    targets: tuple[str, ...]
    options: Mapping[str, Any] = field(default_factory=dict)  # by Param.name; absent where not given
    scope: Scope = EVERYTHING
    named: bool = True  # False when a filter or a failure group chose the targets
    has_period: bool = False  # that filter says from when
    harmless: frozenset[str] = frozenset()  # the steps that the configuration calls harmless
    database: Target | None = None  # the gate fills it in, for a plan that reads the log or connects again

    @cached_property
    def allowance(self) -> Allowance:
        """Return the hazards that `--allow` and `--force` accept."""
        forced = self.targets if self.named and self.options.get(FORCE.name) else ()
        return Allowance(parse_hazard_kinds(self.options.get(ALLOW.name, ())), frozenset(forced))

    def allows(self, kind: HazardKind) -> bool:
        """Return whether this kind of hazard is accepted for every target of the request."""
        return kind in self.allowance.kinds or bool(self.allowance.forced_targets)


@dataclass(frozen=True)
class Batch:
    """The part of a plan that is applied in one transaction.

    Its `apply` may return no result for a target only if an earlier batch has logged one.
    """

    targets: Sequence[str]
    apply: Callable[[Connection], list[Result]]  # rechecks what the plan assumed, then writes
    landed: Callable[[Connection], bool]  # reads back whether it was committed
    work: int | None = None  # its share of `Plan.work`


@dataclass(frozen=True)
class DeferredBatches:
    """Batches that are computed only when their turn comes, from reads between the transactions."""

    targets: Sequence[str]  # those of the plan that fail if the reading does
    batches: Callable[[Connection], Iterable["Batch | DeferredBatches"]]


@dataclass(frozen=True)
class Plan:
    """A description of what an action will do to each target, with the batches that do it."""

    headline: str  # what will happen, in a sentence
    targets: tuple[Result, ...]  # each planned, or skipped or failed with its reason
    batches: Callable[[], Iterable[Batch | DeferredBatches]]
    facts: tuple[tuple[str, str], ...] = ()
    warnings: tuple[str, ...] = ()
    objection: str | None = None  # why it is refused as it stands; an option can lift this
    confirm_word: str | None = None  # to be typed in place of a plain yes; see `confirmed_by`
    defaults: Mapping[str, str] = field(default_factory=dict)  # the values used for omitted options
    suggestions: Mapping[str, Sequence[str]] = field(default_factory=dict)
    logged: Mapping[str, Any] = field(default_factory=dict)  # for the log, such as a value replaced
    # Judged hazards that hold back a part of the work and belong to no one target, as in a prune.
    hazards: tuple[Hazard, ...] = ()
    malformed: bool = False  # the objection is to how an option is written: wrong usage
    inserts_into: tuple[str, ...] | None = None  # the tables, if they differ from the action's
    excused: frozenset[str] = frozenset()  # skipped as the options ask, which is no refusal
    unknown_columns: tuple[str, ...] = ()  # found in those tables by the gate
    database: str = ""  # where it applies, without a password; the gate fills it in
    work: int = 0  # the approximate total for progress, if that is not the number of targets
    pause_seconds: float = 0  # after each batch of that work
    # Called after the last commit, to add to the results what later reads show.
    afterwards: Callable[[Connection, list[Result]], list[Result]] | None = None
    families: Callable[[], Sequence[RetryFamily]] | None = None  # of a plan that can be applied in waves
    discards_errors: bool = False  # as a rewind does, so whoever compares failures must read them first
    log_id: str | None = None  # the log entry to continue, for a later wave

    @property
    def planned(self) -> list[Result]:
        """Return the results of the targets that will be changed."""
        return [result for result in self.targets if result.outcome is Outcome.PLANNED]

    @property
    def extent(self) -> int:
        """Return the total against which progress is counted."""
        return self.work or len(self.planned)

    def confirmed_by(self, typed: str | None) -> "Plan | None":
        """Return the plan marked as confirmed, or None if `typed` is not its confirmation word."""
        is_met = self.confirm_word is None or self.confirm_word.strip() == (typed or "").strip()
        return replace(self, confirm_word=None) if is_met else None


@dataclass(frozen=True)
class Action:
    """The declaration of one write operation: its names, its parameters, its planner and the tables it
    needs.
    """

    noun: str  # empty for an action on the whole database
    verb: str
    title: str  # "Fork workflow"
    help: str
    subject: Subject
    # Raises Refused when no option could make it work. The gate turns a UsageError into an objection.
    plan: Callable[[Connection, Request], Plan]
    params: tuple[ActionParam, ...] = ()
    many: bool = False  # takes several targets, or a filter
    filter_too: bool = False  # takes one target, or a filter
    target_label: str | None = None  # names a TYPED target: FILE, VERSION
    key: str | None = None
    needs: tuple[tuple[str, str | None], ...] = ()  # tables and columns
    inserts_into: tuple[str, ...] = ()  # an unknown column in these tables is a hazard
    updates: tuple[str, ...] = ()  # all three lists of tables are checked against the role's grants
    deletes_from: tuple[str, ...] = ()

    @property
    def all_params(self) -> tuple[ActionParam, ...]:
        """Return the action's own parameters, with `--allow`, and with `--force` if it has targets."""
        return (*self.params, ALLOW, *[FORCE] * (self.subject is not Subject.DATABASE))

    def invocation(
        self, reach: Sequence[str], named: Sequence[str], filter_text: str | None, options: Mapping[str, Any]
    ) -> Invocation:
        """Return the action as it would be typed, with these targets or this filter, and these options."""
        operands = {p.name: str(options[p.name]) for p in self.params if p.positional and p.name in options}
        flags = {name: value for name, value in options.items() if name not in operands}
        return Invocation(
            reach, self.name, named, filter_text, list(operands.values()), flags, self.filter_too
        )

    @property
    def takes_filter(self) -> bool:
        return (self.many or self.filter_too) and self.subject is Subject.WORKFLOW

    @property
    def name(self) -> str:
        return f"{self.noun} {self.verb}".lstrip()
