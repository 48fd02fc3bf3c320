"""The gate that every write goes through: it checks permission, plans, applies and logs an action."""

import os
import re
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace

from dbos_tui.actions.availability import why_closed
from dbos_tui.actions.declaration import FORCE, Action, Plan, Request
from dbos_tui.db.connection import Connection
from dbos_tui.db.driver import driver_for
from dbos_tui.db.queries.permissions import missing_grants
from dbos_tui.db.schema import Schema
from dbos_tui.db.writes.known_columns import unknown_columns
from dbos_tui.diagnosis.hazards.other_actions import unknown_columns_hazard
from dbos_tui.model.errors import InspectorError, Refused, UsageError
from dbos_tui.model.hazards import Hazard, blocking
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.target import DEFAULT_SCHEMA, SqliteTarget, Target
from dbos_tui.model.words import listed

# From this many targets, a plain yes is not enough.
LARGE_BATCH = 50

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Gate:
    """Plans and applies actions on one database, unless that is read-only."""

    def __init__(self, target: Target, read_only_reason: str | None = None) -> None:
        self._target = target
        self._read_only_reason = read_only_reason

    def why_unavailable(self, action: Action, schema: Schema) -> str | None:
        """Return why this action cannot be used on this schema, or None if it can."""
        if closed := why_closed(schema, self._read_only_reason):
            return f"actions are off: {closed}"
        # A table that cannot be read would pass for one that this release lacks, and be left out.
        hidden = [(table, None) for table in _written_tables(action) if table in schema.denied]
        return next(filter(None, (schema.lacks(*need) for need in (*action.needs, *hidden))), None)

    def recover(self) -> None:
        """Roll back a SQLite journal that a killed writer left. Until a writer does so, the file is
        unreadable.
        """
        target = self._target
        if self._read_only_reason or not isinstance(target, SqliteTarget):
            return
        if os.path.exists(f"{os.path.realpath(target.path)}-journal"):
            # Whatever is wrong beyond that, the first read will say.
            with suppress(InspectorError), closing(driver_for(target, "write")) as driver, driver.writing():
                pass

    def plan(self, db: Connection, action: Action, request: Request) -> Plan:
        """Return the plan for a request, without writing. Raise Refused if the action cannot be used here."""
        return replace(self._plan(db, action, request), database=_display_address(self._target))

    def _plan(self, db: Connection, action: Action, request: Request) -> Plan:
        if reason := self.why_unavailable(action, db.schema) or _why_not_granted(db, action):
            raise Refused(reason)
        try:
            _check_text(request)
            _ = request.allowance  # a mistyped hazard is refused before any reading
            plan = action.plan(db, replace(request, database=self._target))
        except UsageError as mistake:
            return Plan(action.title, (), tuple, objection=str(mistake), malformed=True)
        if plan.planned and (unknown := _unknown_columns(db.schema, action, plan)):
            plan = _with_hazard(
                replace(plan, unknown_columns=unknown), unknown_columns_hazard(unknown), request
            )
        if request.options.get(FORCE.name) and not request.named:
            return replace(plan, objection=_why_not_forced(plan), malformed=True)
        if len(plan.planned) >= LARGE_BATCH and not plan.confirm_word:
            plan = replace(plan, confirm_word=action.verb)
        return _with_usable_ways(plan, action)

    def apply(
        self,
        action: Action,
        plan: Plan,
        progress: Callable[[int], None] = lambda finished: None,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> list[Result]:
        """Apply a confirmed plan on a connection of its own, and return a result for every target.

        This blocks. It raises only before the first write; later failures are in the results.
        """
        from dbos_tui.actions.applying import apply_plan  # the TUI's start asks only `why_closed`
        from dbos_tui.actions.log import LogWriter

        if plan.objection:
            raise Refused(plan.objection)
        if plan.confirm_word:
            raise Refused(f"not confirmed by typing '{plan.confirm_word}'; nothing was changed")
        with closing(driver_for(self._target, "write")) as driver:
            db = Connection(driver)
            if reason := self.why_unavailable(action, db.schema):
                raise Refused(reason)
            if not plan.planned:
                return list(plan.targets)
            if added := sorted({*_unknown_columns(db.schema, action, plan)} - {*plan.unknown_columns}):
                raise Refused(f"the schema has gained {listed(added)} since the plan; nothing was changed")
            recorder = LogWriter(self._target, action.name, plan.logged, db.now(), plan.log_id)
            return apply_plan(db, plan, recorder, progress, should_stop)


def _with_hazard(plan: Plan, hazard: Hazard, request: Request) -> Plan:
    """Return the plan with the hazard added to every planned target, so that all are skipped or none is."""
    judged = [replace(hazard, allowed=request.allows(hazard.kind))]
    targets = [
        each.with_hazards(judged) if each.outcome is Outcome.PLANNED else each for each in plan.targets
    ]
    return replace(plan, targets=tuple(targets))


def _with_usable_ways(plan: Plan, action: Action) -> Plan:
    """Return the plan without its hazards' suggested remedies that need an option this action lacks."""
    offered = {param.name for param in action.all_params}

    def usable(hazard: Hazard) -> Hazard:
        return replace(hazard, ways=tuple(w for w in hazard.ways if w.action or w.options.keys() <= offered))

    targets = (replace(r, hazards=tuple(map(usable, r.hazards))) if r.hazards else r for r in plan.targets)
    return replace(plan, targets=tuple(targets))


def _display_address(target: Target) -> str:
    """Return the database's address for display, with its schema unless that is the default."""
    if isinstance(target, SqliteTarget) or target.schema == DEFAULT_SCHEMA:
        return target.address
    return f"{target.address}, schema {target.schema}"


def _why_not_forced(plan: Plan) -> str:
    """Return the message that refuses `--force` with a filter, naming the `--allow` flags to use."""
    kinds = dict.fromkeys(hazard.kind for each in plan.targets for hazard in blocking(each.hazards))
    flags = " ".join(f"--allow {kind}" for kind in kinds)
    advice = (
        f"name each hazard that you accept: {flags}"
        if kinds
        else "leave it out, as this plan meets no hazard"
    )
    return f"--force is for workflows that are named by ID. With a filter, {advice}"


def _check_text(request: Request) -> None:
    """Raise UsageError if an option holds a character that no database can store."""
    for name, value in request.options.items():
        if isinstance(value, str) and _UNSTORABLE.search(value):
            raise UsageError(f"{name} holds a NUL or a lone surrogate, which cannot be stored")


def _written_tables(action: Action) -> tuple[str, ...]:
    return (*action.inserts_into, *action.updates, *action.deletes_from)


def _unknown_columns(schema: Schema, action: Action, plan: Plan) -> tuple[str, ...]:
    return unknown_columns(schema, action.inserts_into if plan.inserts_into is None else plan.inserts_into)


def _why_not_granted(db: Connection, action: Action) -> str | None:
    """Return a message naming the grants that this role lacks for the action, or None."""
    wanted = {"INSERT": action.inserts_into, "UPDATE": action.updates, "DELETE": action.deletes_from}
    lacking = [f"{grant} on {listed(tables, 3)}" for grant, tables in missing_grants(db, wanted).items()]
    return f"this role lacks the grants for {action.name}: {'; '.join(lacking)}" if lacking else None
