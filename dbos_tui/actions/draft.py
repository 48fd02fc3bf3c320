"""The draft that every plan is built from, with shortcuts for one target and for objections."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any

from dbos_tui.actions.declaration import Batch, Deferred, Plan, Request
from dbos_tui.db.connection import Connection
from dbos_tui.diagnosis.hazards.other_actions import masked_value
from dbos_tui.model.errors import UsageError
from dbos_tui.model.hazards import Allowance, Hazard, blocking
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.scope import Scope
from dbos_tui.present.payloads.shapes import placeholder_in


class Objection(Exception):
    """Something that another value in a field would mend. For a malformed value, raise UsageError."""


@dataclass
class Draft:
    """A plan being put together. What it holds when an objection is raised is still shown."""

    target: str
    headline: str = ""
    facts: list[tuple[str, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    defaults: dict[str, str] = field(default_factory=dict)
    suggestions: dict[str, Sequence[str]] = field(default_factory=dict)
    logged: dict[str, Any] = field(default_factory=dict)
    confirm_word: str | None = None
    allowance: Allowance = field(default_factory=Allowance)
    hazards: list[Hazard] = field(default_factory=list)

    def check(self, *hazards: Hazard) -> None:
        """Record hazards of the one target, which is skipped if any is not allowed. Planning goes on."""
        self.hazards += self.allowance.judge(hazards, self.target)

    def plan(
        self,
        targets: Iterable[Result],
        batches: Callable[[], Iterable[Batch | Deferred]] = tuple,
        objection: str | None = None,
    ) -> Plan:
        if blocking(self.hazards):
            targets, batches = [Result(self.target, Outcome.PLANNED)], tuple
        return Plan(
            self.headline,
            tuple(
                each.with_hazards(self.hazards) if self.hazards and each.outcome is Outcome.PLANNED else each
                for each in targets
            ),
            batches,
            facts=tuple(self.facts),
            warnings=tuple(self.warnings),
            objection=objection,
            confirm_word=self.confirm_word,
            defaults=self.defaults,
            suggestions=self.suggestions,
            logged=self.logged,
        )

    def change(self, apply: Callable[[Connection], Result], landed: Callable[[Connection], bool]) -> Plan:
        batch = Batch([self.target], lambda db: [apply(db)], landed)
        return self.plan([Result(self.target, Outcome.PLANNED)], lambda: [batch])

    def warn_of_masks(self, typed: str | None, place: str = "the context") -> None:
        """Check a value that may have been copied from a report or an agent's answer."""
        if placeholder := placeholder_in(typed or ""):
            self.check(masked_value(placeholder, place))

    def no_change(self, reason: str) -> Plan:
        return self.plan([self.skipped(reason)])

    def done(self, new_workflow_id: str | None = None) -> Result:
        return Result(self.target, Outcome.DONE, None, new_workflow_id)

    def skipped(self, reason: str) -> Result:
        return Result(self.target, Outcome.SKIPPED, reason)

    def changed_meanwhile(self) -> Result:
        return self.skipped("it was changed or deleted after the plan was made")

    def note_owner(self, row: Mapping[str, Any], scope: Scope) -> None:
        """Queues and schedules are named across applications, so a name can reach outside the scope."""
        if "application_name" not in row:
            return
        owner = row["application_name"]
        self.facts.append(("Owner", owner or "unclaimed: shared by every application"))
        if not scope.includes(owner):
            self.warnings.append(f"It belongs to {owner}, which is outside the scope ({scope.label}).")


def drafted(planner: Callable[[Connection, Request, Draft], Plan]) -> Callable[[Connection, Request], Plan]:
    @wraps(planner)
    def plan(db: Connection, request: Request) -> Plan:
        draft = Draft(request.targets[0] if request.targets else "", allowance=request.allowance)
        try:
            return planner(db, request, draft)
        except (Objection, UsageError) as objection:
            held = draft.plan([Result(draft.target, Outcome.PLANNED)], objection=str(objection))
            return replace(held, malformed=isinstance(objection, UsageError))

    return plan


def text_of(request: Request, option: str) -> str | None:
    """An empty field counts as not given."""
    return str(request.options.get(option, "")).strip() or None
