"""Pausing and resuming a queue, and editing its limits."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from dbos_tui.actions.declaration import Action, Param, Plan, Request, Subject
from dbos_tui.actions.draft import Draft, Objection, drafted, text_of
from dbos_tui.actions.log import LogEntry, read_log
from dbos_tui.actions.queue_limits import CONCURRENCY, LIMITS, NONE, PARTITION_LIMITS, check_limits
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.queue_rows import COUNT_CAP, queue_load, queue_names, queue_row
from dbos_tui.db.sql import Row
from dbos_tui.db.writes.queues import update_queue
from dbos_tui.model.errors import NotFound, Refused, UsageError
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.status import ENQUEUED, PENDING
from dbos_tui.model.times import full_time
from dbos_tui.model.words import nearest
from dbos_tui.model.workflow import INTERNAL_QUEUE


def _named_queue(db: Connection, request: Request, draft: Draft) -> Row:
    if draft.target == INTERNAL_QUEUE:
        raise Refused(f"{INTERNAL_QUEUE} is DBOS's own queue, and has no limits to change")
    queue = queue_row(db, draft.target)
    if queue is None:
        guess = nearest(draft.target, queue_names(db, request.scope), 0.8)
        hint = f"did you mean '{guess}'?" if guess else "one that exists only in code has its limits there"
        raise NotFound(f"no queue named '{draft.target}' is registered in the database; {hint}")
    draft.note_owner(queue, request.scope)
    load = {name: f"{n:,}{'+' * (n >= COUNT_CAP)}" for name, n in queue_load(db, draft.target).items()}
    draft.facts.append(("Now", f"{load[ENQUEUED]} enqueued, {load[PENDING]} running"))
    return queue


def _change(db: Connection, draft: Draft, queue: Row, values: Mapping[str, Any]) -> Plan:
    after = {**queue, **values}
    for limit in LIMITS:
        if limit.spelled(queue) != limit.spelled(after):
            draft.facts.append((limit.param.label, f"{limit.spelled(queue)} → {limit.spelled(after)}"))
    draft.warnings.append("The application may overwrite this when it restarts and registers the queue.")
    written = {**values, "updated_at": db.now()}
    draft.logged = {
        "queue_id": queue["queue_id"],
        "updated_at": written["updated_at"],
        "before": {column: queue[column] for column in values},
        "after": dict(values),
    }

    def apply(db: Connection) -> Result:
        current = queue_row(db, draft.target, lock=True) or {}
        # Registering the queue again with the same limits moves only updated_at.
        if any(current.get(column) != queue[column] for column in queue if column != "updated_at"):
            return draft.changed_meanwhile()
        update_queue(db, queue["queue_id"], written)
        return draft.done()

    return draft.change(apply, lambda db: written.items() <= (queue_row(db, draft.target) or {}).items())


@drafted
def _plan_pause(db: Connection, request: Request, draft: Draft) -> Plan:
    draft.headline = f"Pause queue {draft.target}. Running workflows go on; no more start."
    queue = _named_queue(db, request, draft)
    if queue["concurrency"] == 0:
        return draft.no_change("it is already paused")
    return _change(db, draft, queue, {"concurrency": 0})


def _changes_to(queue: Row) -> list[LogEntry]:
    """Newest first. A copy of the database has the same queue ID, so start at the one this row last got."""
    entries = [
        entry
        for entry in read_log()
        if entry.logged.get("queue_id") == queue["queue_id"]
        and any(result.outcome is Outcome.DONE for result in entry.results)
    ]
    stamps = [entry.logged.get("updated_at") for entry in entries]
    if queue["updated_at"] not in stamps:
        return entries
    last = entries[stamps.index(queue["updated_at"])]
    return [entry for entry in entries[entries.index(last) :] if entry.database == last.database]


def _concurrency_before_pause(draft: Draft, queue: Row) -> str | None:
    entries = _changes_to(queue)
    for entry in entries:
        match entry.logged:
            case {"after": {"concurrency": 0}, "before": {"concurrency": int() | None as before}}:
                draft.facts.append(("Paused", f"{full_time(entry.time)} by {entry.user}"))
                if entries[0].logged.get("updated_at") != queue["updated_at"]:
                    draft.warnings.append(
                        "Someone else has changed it since, so the logged value may be old."
                    )
                return NONE if before is None else str(before)
            case {"after": {"concurrency": _}}:
                break  # our last pause was undone, so this one is someone else's
    return None


@drafted
def _plan_resume(db: Connection, request: Request, draft: Draft) -> Plan:
    draft.headline = f"Resume queue {draft.target}."
    queue = _named_queue(db, request, draft)
    if queue["concurrency"] != 0:
        return draft.no_change("it is not paused")
    draft.suggestions["concurrency"] = [NONE]
    text = text_of(request, "concurrency")
    if text is None:
        if (text := _concurrency_before_pause(draft, queue)) is None:
            raise Objection(
                "this machine's log does not have its pause: give --concurrency N, or none for no limit"
            )
        draft.defaults["concurrency"] = text
    values = CONCURRENCY.parse(text)
    if values["concurrency"] == 0:
        raise UsageError("--concurrency 0 is what pauses a queue; give at least 1, or none")
    check_limits({**queue, **values})
    return _change(db, draft, queue, values)


@drafted
def _plan_set(db: Connection, request: Request, draft: Draft) -> Plan:
    draft.headline = f"Change the limits of queue {draft.target}."
    queue = _named_queue(db, request, draft)
    draft.defaults = {limit.option: limit.spelled(queue) for limit in LIMITS}
    given = {limit: text for limit in LIMITS if (text := text_of(request, limit.option))}
    if not given:
        raise UsageError("give a limit to change, such as --concurrency 10 or --rate-limit 100/60")
    values: dict[str, Any] = {}
    for limit, text in given.items():
        if reason := db.schema.lacks("queues", limit.columns[0]):
            raise Objection(f"leave out --{limit.option}: {reason}")
        values |= {column: value for column, value in limit.parse(text).items() if value != queue[column]}
    if not values:
        return draft.no_change("it already has those limits")
    after = {**queue, **values}
    stays_paused = queue["concurrency"] == after["concurrency"] == 0  # resuming checks against the real one
    check_limits({**after, "concurrency": None} if stays_paused else after)
    if any(column.startswith("partition_") for column in values):
        partitioned = any(limit.spelled(after) != NONE for limit in PARTITION_LIMITS)
        if partitioned != bool(queue["partition_queue"]):
            values["partition_queue"] = partitioned
            if partitioned:
                draft.warnings.append("It becomes partitioned: workflows with no partition key never start.")
    if "concurrency" in values and 0 in (queue["concurrency"], after["concurrency"]):
        draft.warnings.append(f"This {'pauses' if after['concurrency'] == 0 else 'resumes'} the queue.")
    return _change(db, draft, queue, values)


_on_queue = partial(Action, "queue", subject=Subject.QUEUE, needs=(("queues", None),), updates=("queues",))

ACTIONS = (
    _on_queue("pause", "Pause queue", "stop a queue from starting workflows", plan=_plan_pause, key="p"),
    _on_queue(
        "resume",
        "Resume queue",
        "let a paused queue start workflows again",
        plan=_plan_resume,
        params=(Param("concurrency", "Concurrency", "default: as before the pause", metavar="N|none"),),
        key="p",
    ),
    _on_queue(
        "set",
        "Edit queue limits",
        "change a queue's limits",
        plan=_plan_set,
        params=tuple(limit.param for limit in LIMITS),
        key="e",
    ),
)
