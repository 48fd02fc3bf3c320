"""Pausing and resuming a queue, and editing its limits."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from dbos_tui.actions.declaration import Action, Plan, Request, Subject
from dbos_tui.actions.draft import Draft, Objection, drafted, option_text
from dbos_tui.actions.queues.limits import (
    CONCURRENCY,
    LIMITS,
    NONE,
    PARTITION_LIMITS,
    RATE,
    WORKER,
    LimitOption,
    check_limits,
)
from dbos_tui.actions.queues.pauses import (
    MOST,
    PERIOD,
    PREVIOUS_UPDATE,
    RESUMES_AT,
    ZEROED,
    had_no_rate_limit,
    logged_pause,
    pause_values,
)
from dbos_tui.actions.queues.sdk_support import QueueSdks
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.queues.by_name import (
    COUNT_CAP,
    count_waiting_without_key,
    queue_load,
    queue_names,
    queue_row,
)
from dbos_tui.db.sql import Row
from dbos_tui.db.writes.queues import update_queue
from dbos_tui.model.errors import NotFound, Refused, UsageError
from dbos_tui.model.hazards import Hazard, HazardKind, WayForward
from dbos_tui.model.results import Result
from dbos_tui.model.status import ENQUEUED, PENDING
from dbos_tui.model.times import full_time
from dbos_tui.model.words import did_you_mean
from dbos_tui.model.workflow import INTERNAL_QUEUE
from dbos_tui.reads.queues.lost_pauses import lost_pauses


def _named_queue(db: Connection, request: Request, draft: Draft) -> Row:
    """Return the row of the draft's queue, and add its owner and load to the facts. Raise if it has no
    row.
    """
    if draft.target == INTERNAL_QUEUE:
        raise Refused(f"{INTERNAL_QUEUE} is DBOS's own queue, and has no limits to change")
    queue = queue_row(db, draft.target)
    if queue is None:
        in_code = "one that exists only in code has its limits there"
        hint = did_you_mean(draft.target, queue_names(db, request.scope), 0.8, in_code)
        raise NotFound(f"no queue named '{draft.target}' is registered in the database{hint}")
    draft.note_owner(queue, request.scope)
    load = {name: f"{n:,}{'+' * (n >= COUNT_CAP)}" for name, n in queue_load(db, draft.target).items()}
    draft.facts.append(("Now", f"{load[ENQUEUED]} enqueued, {load[PENDING]} running"))
    return queue


def _is_paused(queue: Row) -> bool:
    return 0 in (queue[MOST], queue["concurrency"])


def _shown(limit: LimitOption, queue: Row) -> str:
    """Return a queue's value of this limit as the plan shows it."""
    return "0 (paused)" if limit is RATE and queue[MOST] == 0 else limit.format_value(queue)


def _as_json(value: object) -> object:
    """Return the value, with NaN and infinity as text, which JSON can hold."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _change(db: Connection, draft: Draft, queue: Row, values: Mapping[str, Any], readers: QueueSdks) -> Plan:
    """Return the plan that writes these column values to the queue's row, and describe each changed limit."""
    after = {**queue, **values}
    for limit in LIMITS:
        if _shown(limit, queue) != _shown(limit, after):
            draft.facts.append((limit.param.label, f"{_shown(limit, queue)} → {_shown(limit, after)}"))
        elif limit is CONCURRENCY:
            draft.facts.append((limit.param.label, f"{_shown(limit, queue)}, as before"))
    readers.note_overrides(draft)
    if queue["concurrency"] == 0 and after["concurrency"] != 0:
        readers.note_dead_listeners(draft)
    written = {**values, "updated_at": db.now()}
    draft.logged |= {
        "queue_id": queue["queue_id"],
        "updated_at": written["updated_at"],
        PREVIOUS_UPDATE: queue["updated_at"],
        "before": {column: _as_json(queue[column]) for column in values},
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
    if _is_paused(queue):
        return draft.no_change("it is already paused")
    return _change(db, draft, queue, pause_values(queue), QueueSdks(db, queue))


def _as_before_pause(draft: Draft, queue: Row, limit: LimitOption) -> Mapping[str, Any]:
    """Return the limit's column values from before the queue was paused. Raise Objection if not in the
    log.
    """
    if (pause := logged_pause(queue, limit)) is None:
        form = "N/SECONDS" if limit is RATE else "N"
        raise Objection(
            "this machine's log does not have its pause, or someone else has changed the queue since:"
            f" give --{limit.option} {form}, or none for no limit"
        )
    draft.facts.append(("Paused", f"{full_time(pause.entry.time)} by {pause.entry.user}"))
    draft.defaults[limit.option] = limit.format_value({**queue, **pause.restores})
    return pause.restores


def _accept_lost_pause(db: Connection, request: Request, draft: Draft, queue: Row) -> Plan:
    """Plan a resume of a queue that is not paused.

    If the log has a pause that has since been overwritten, the plan stops that being reported. Otherwise
    it does nothing.
    """
    if not (request.database and lost_pauses(request.database, [queue])):
        return draft.no_change("it is not paused")
    draft.headline = f"Leave queue {draft.target} running, and stop reporting that its pause was lost."
    draft.logged = {"queue_id": queue["queue_id"], "updated_at": queue["updated_at"]}
    return draft.change(lambda db: draft.done(), lambda db: True)


@drafted
def _plan_resume(db: Connection, request: Request, draft: Draft) -> Plan:
    draft.headline = f"Resume queue {draft.target}."
    queue = _named_queue(db, request, draft)
    if not _is_paused(queue):
        return _accept_lost_pause(db, request, draft, queue)
    values: dict[str, Any] = {}
    for limit in (CONCURRENCY, RATE):
        draft.suggestions[limit.option] = [NONE]
        if text := option_text(request, limit.option):
            values |= limit.parse(text)
            if values[limit.columns[0]] == 0:
                raise UsageError(f"--{limit.option} 0 would leave it paused; give at least 1, or none")
        elif queue[limit.columns[0]] != 0:
            draft.defaults[limit.option] = limit.format_value(queue)
        elif limit is RATE and had_no_rate_limit(queue) and option_text(request, CONCURRENCY.option):
            values |= RATE.parse(NONE)
        else:
            values |= _as_before_pause(draft, queue, limit)
    check_limits({**queue, **values})
    return _change(db, draft, queue, values, QueueSdks(db, queue))


def _given_limits(db: Connection, request: Request) -> dict[LimitOption, dict[str, Any]]:
    """Return the column values for each limit that the options give. Raise if they give none."""
    given = {limit: text for limit in LIMITS if (text := option_text(request, limit.option))}
    if not given:
        raise UsageError("give a limit to change, such as --concurrency 10 or --rate-limit 100/60")
    for limit in given:
        if reason := db.schema.lacks("queues", limit.columns[0]):
            raise Objection(f"leave out --{limit.option}: {reason}")
    return {limit: limit.parse(text) for limit, text in given.items()}


def _values_to_write(
    draft: Draft, queue: Row, given: Mapping[LimitOption, Mapping[str, Any]]
) -> dict[str, Any]:
    """Return the column values for the given limits, taking pauses into account.

    A limit of 0 becomes a pause. A pause ends only if the limit that made it is given again.
    """
    zeroed = [
        limit for limit in (CONCURRENCY, WORKER, RATE) if given.get(limit, {}).get(limit.columns[0]) == 0
    ]
    values = {c: value for limit, each in given.items() if limit not in zeroed for c, value in each.items()}
    if queue[MOST] == 0:
        pause = logged_pause(queue, RATE)
        ended_by = pause.ended_by if pause else RATE.option
        if not zeroed and any(limit.option == ended_by for limit in given):
            return {**(pause.restores if pause else {}), **values}
    elif zeroed:
        draft.logged[ZEROED] = zeroed[0].option
    else:
        return values
    if MOST in values:
        draft.logged[RESUMES_AT] = given[RATE]
        draft.facts.append(("On resuming", f"a rate limit of {RATE.format_value(values)}"))
        if values.pop(MOST) is None:
            del values[PERIOD]
    return values if queue[MOST] == 0 else pause_values(queue) | values


def _repartition(db: Connection, draft: Draft, queue: Row, after: Row, readers: QueueSdks) -> dict[str, Any]:
    """Check a change of partition limits, and return the new `partition_queue` value if it must change."""
    had, has = (any(limit.format_value(row) != NONE for limit in PARTITION_LIMITS) for row in (queue, after))
    if has and not had:
        readers.check_partition_limits(draft)
        if not queue["partition_queue"] and (keyless := count_waiting_without_key(db, draft.target)):
            summary = "it would become partitioned, and its waiting workflows with no key would never start"
            evidence = f"{keyless:,}{' or more' * (keyless >= COUNT_CAP)} waiting"
            draft.check(
                Hazard(HazardKind.STRANDS_WORK, summary, evidence, (WayForward("let them start first"),))
            )
        draft.warnings.append(
            "Its other limits will count across all keys."
            if queue["partition_queue"]
            else "It becomes partitioned: workflows with no partition key never start."
        )
    elif (
        not had and queue["partition_queue"] and any(sdk.queues.obeys_partition_flag for sdk in readers.sdks)
    ):
        draft.warnings.append("It is partitioned, and these limits apply to each key.")
    return {"partition_queue": has} if had != has and has != bool(queue["partition_queue"]) else {}


@drafted
def _plan_set(db: Connection, request: Request, draft: Draft) -> Plan:
    draft.headline = f"Change the limits of queue {draft.target}."
    queue = _named_queue(db, request, draft)
    draft.defaults = {limit.option: _shown(limit, queue) for limit in LIMITS}
    asked = _values_to_write(draft, queue, _given_limits(db, request))
    values = {column: value for column, value in asked.items() if value != queue[column]}
    if not values and RESUMES_AT not in draft.logged:
        return draft.no_change("it already has those limits")
    after, readers = {**queue, **values}, QueueSdks(db, queue)
    # A concurrency of 0 stands for another, which resuming checks.
    check_limits({**after, "concurrency": after["concurrency"] or None})
    values |= _repartition(db, draft, queue, after, readers)
    if _is_paused(queue):
        draft.warnings.append("It stays paused." if _is_paused(after) else "This resumes the queue.")
    elif _is_paused(after):
        draft.warnings.append("This pauses the queue.")
    return _change(db, draft, queue, values, readers)


_on_queue = partial(Action, "queue", subject=Subject.QUEUE, needs=(("queues", None),), updates=("queues",))

ACTIONS = (
    _on_queue("pause", "Pause queue", "stop a queue from starting workflows", plan=_plan_pause, key="p"),
    _on_queue(
        "resume",
        "Resume queue",
        "let a paused queue start workflows again",
        plan=_plan_resume,
        params=tuple(
            replace(limit.param, help="default: as before the pause") for limit in (RATE, CONCURRENCY)
        ),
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
