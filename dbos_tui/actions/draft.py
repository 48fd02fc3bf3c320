"""The draft that every plan is built from, with shortcuts for one target and for objections."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any

from dbos_tui.actions.declaration import Batch, DeferredBatches, Plan, Request
from dbos_tui.db.connection import Connection
from dbos_tui.diagnosis.hazards.other_actions import masked_value
from dbos_tui.model.errors import UsageError
from dbos_tui.model.hazards import Allowance, Hazard, blocking
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.scope import Scope
from dbos_tui.present.payloads.shapes import placeholder_in


class Objection(Exception):
    """A refusal that a different option value would fix. For a malformed value, raise UsageError."""


@dataclass
class Draft:
    """A plan under construction. If an objection is raised, the facts gathered so far are still shown."""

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
        """Record hazards of the draft's target, without raising. One that is not allowed skips the target."""
        self.hazards += self.allowance.judge(hazards, self.target)

    def plan(
        self,
        targets: Iterable[Result],
        batches: Callable[[], Iterable[Batch | DeferredBatches]] = tuple,
        objection: str | None = None,
    ) -> Plan:
        """Return the finished plan. If the draft has a hazard that is not allowed, the plan skips its
        target.
        """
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
        """Return a plan that runs `apply` in one transaction. `landed` checks afterwards that it
        committed.
        """
        batch = Batch([self.target], lambda db: [apply(db)], landed)
        return self.plan([Result(self.target, Outcome.PLANNED)], lambda: [batch])

    def check_not_masked(self, typed: str | None, place: str) -> None:
        """Record a hazard if `typed` holds the placeholder of a masked secret, as text copied from a
        report can.
        """
        if placeholder := placeholder_in(typed or ""):
            self.check(masked_value(placeholder, place))

    def no_change(self, reason: str) -> Plan:
        """Return a plan that skips the target for this reason."""
        return self.plan([self.skipped(reason)])

    def done(self, new_workflow_id: str | None = None) -> Result:
        return Result(self.target, Outcome.DONE, None, new_workflow_id)

    def skipped(self, reason: str) -> Result:
        return Result(self.target, Outcome.SKIPPED, reason)

    def changed_meanwhile(self) -> Result:
        """Return the result for a target that is skipped because it changed after planning."""
        return self.skipped("it was changed or deleted after the plan was made")

    def note_owner(self, row: Mapping[str, Any], scope: Scope) -> None:
        """Add a queue's or schedule's owner to the facts, and warn if it is outside the scope.

        Their names are shared by all applications, so a name can reach outside the scope.
        """
        if "application_name" not in row:
            return
        owner = row["application_name"]
        self.facts.append(("Owner", owner or "unclaimed: shared by every application"))
        if not scope.includes(owner):
            self.warnings.append(f"It belongs to {owner}, which is outside the scope ({scope.label}).")


def drafted(planner: Callable[[Connection, Request, Draft], Plan]) -> Callable[[Connection, Request], Plan]:
    """Wrap a planner so that it gets a new draft, and its objections and usage errors become refused
    plans.
    """

    @wraps(planner)
    def plan(db: Connection, request: Request) -> Plan:
        draft = Draft(request.targets[0] if request.targets else "", allowance=request.allowance)
        try:
            return planner(db, request, draft)
        except (Objection, UsageError) as objection:
            held = draft.plan([Result(draft.target, Outcome.PLANNED)], objection=str(objection))
            return replace(held, malformed=isinstance(objection, UsageError))

    return plan


def option_text(request: Request, option: str) -> str | None:
    """Return an option's text without surrounding spaces, or None if it is missing or empty."""
    return str(request.options.get(option, "")).strip() or None
