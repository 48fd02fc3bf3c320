"""The unfinished work in a scope, and the facts around it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.applications.recent_activity import recent_activity_from_rows, select_recent_activity
from dbos_tui.db.queries.queues import backlog
from dbos_tui.db.queries.queues.listing import queue_from_row
from dbos_tui.db.queries.schedules import health
from dbos_tui.db.queries.workflows.by_id import workflow_from_row
from dbos_tui.db.sql import Row
from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.progress import is_waiting, newest_signs, signs_in
from dbos_tui.diagnosis.rules.queue_limits import has_partition_limits
from dbos_tui.diagnosis.rules.queues import is_built_in
from dbos_tui.model import status
from dbos_tui.model.diagnosis_facts import Cohort, ExecutorActivity, Progress, QueueLoad, RecentActivity, Wait
from dbos_tui.model.notes import Note, capped
from dbos_tui.model.resources import Queue
from dbos_tui.model.scope import EVERYTHING, Scope
from dbos_tui.model.words import listed
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.diagnosis import shared_facts as shared
from dbos_tui.reads.inspector import Inspector

REREAD_PER_POLL = 40
JUST_TAKEN_READ = 50
QUEUES_AT_ONCE = 20


@dataclass(frozen=True)
class Unfinished:
    """The unfinished workflows of a scope in groups of alike ones, with their facts."""

    facts: Facts
    cohorts: list[Cohort]
    schedules: list[Row]  # the active ones, which come in the same round trip


class UnfinishedWatch:
    """Reads a scope's unfinished work. It caches steps, so that a poll costs the same at any size."""

    def __init__(self) -> None:
        self._progress: dict[tuple[str, int], Progress] = {}
        self._signs: tuple[
            ExecutorActivity, ...
        ] = ()  # a busy database shows only the last moments in one read

    def read(self, inspector: Inspector, notes: list[Note]) -> Unfinished:
        db, scope = inspector.db, inspector.scope
        since = shared.signs_since(inspector)
        found = db.batch(
            **shared.version_statements(db),
            recent=select_recent_activity(db, since),
            pending=backlog.select_pending(db, EVERYTHING),
            delayed=backlog.select_delayed_or_suspended(db, scope, status.DELAYED),
            suspended=backlog.select_delayed_or_suspended(db, scope, status.SUSPENDED),
            waiting=backlog.select_waiting_queues(db, scope),
            schedules=health.select_active_schedules(db, scope),
        )
        # Another application's workflows can hold slots that an unclaimed one waits for.
        all_pending: list[Workflow] | None = list(map(workflow_from_row, found["pending"]))
        if len(found["pending"]) > backlog.PENDING_ROWS:
            all_pending = None
            if scope.apps is not None:
                found["pending"] = db.rows(backlog.select_pending(db, scope))
        cut = _cut_to_size(found, notes)
        cohorts = [
            Cohort(workflow, (workflow.id,), part in cut)
            for part in ("pending", "delayed", "suspended")
            for workflow in map(workflow_from_row, found.pop(part))
            if scope.includes(workflow.app)
        ]
        started = [each.example for each in cohorts if each.example.status != status.DELAYED]
        waiting = [row["name"] for row in found["waiting"]]
        delayed = {each.example.queue for each in cohorts if each.example.status == status.DELAYED}
        facts = shared.facts_from_rows(inspector, found)
        (loads, enqueued), progress = db.together(
            partial(_read_queues, inspector, waiting, delayed, all_pending),
            partial(self._read_progress, db, started, facts),
        )
        if deep := sorted({str(each.example.queue) for each in enqueued if each.capped}):
            text = f"only the first {backlog.QUEUE_HEAD_ROWS:,} in line were checked on {listed(deep)}"
            notes.append(capped(text, footnote=True))
        recent = recent_activity_from_rows(found["recent"], since)
        self._signs = newest_signs(
            [*self._signs, *recent.signs, *signs_in(started, progress, facts.now)], since
        )
        cohorts += enqueued
        facts = replace(
            facts,
            now=db.now(),
            recent=RecentActivity(self._signs, recent.since),
            loads=loads,
            progress=progress,
            unfinished=[each.example for each in cohorts],
        )
        return Unfinished(facts, cohorts, found["schedules"])

    def _read_progress(
        self, db: Connection, started: Sequence[Workflow], facts: Facts
    ) -> dict[str, Progress]:
        """Return quiet workflows' progress by ID, reading the new ones and the stalest cached ones."""
        now = db.now()
        keys = [
            (each.id, each.updated_at)
            for each in started
            if facts.is_quiet(each) or (each.recovery_attempts or 0) > 1
        ]
        known = self._progress = {key: self._progress[key] for key in keys if key in self._progress}
        asleep = {key for key, own in known.items() if own.wait is Wait.SLEEP and is_waiting(own, now)}
        known.update({key: replace(known[key], read_at=now) for key in asleep})  # nothing cuts a sleep short
        stalest = sorted(known.keys() - asleep, key=lambda key: (known[key].read_at, key))
        # Someone may be answering an unread message, and would like to see the problem go.
        again = {*stalest[:REREAD_PER_POLL], *[key for key in stalest if known[key].unread][:REREAD_PER_POLL]}
        wanted = [key for key in keys if key in again or key not in known]
        just_taken = _may_never_begin(started, facts)  # these change fast, so they are not kept
        fresh = shared.read_progress(db, list({*(each for each, _ in wanted), *just_taken}))
        known.update({key: fresh[key[0]] for key in wanted})
        return {each: progress for (each, _), progress in known.items()} | fresh


def _may_never_begin(started: Sequence[Workflow], facts: Facts) -> list[str]:
    """Return the IDs of some just dequeued workflows that are worth checking for a failure to start.

    Those share a name with a dequeued workflow, perhaps themselves, that is old or makes no progress.
    """
    queued = [each for each in started if each.status == status.PENDING and each.queue]
    names = {it.name for it in queued if facts.is_quiet(it) or facts.age(it) >= facts.limits(it).grace}
    return [each.id for each in queued if each.name in names and not facts.is_quiet(each)][:JUST_TAKEN_READ]


def _cut_to_size(found: dict[str, list[Row]], notes: list[Note]) -> set[str]:
    """Trim each list of rows to its limit, add a note for it, and return the names of those trimmed."""
    cut = set()
    for part, most, what in (
        ("pending", backlog.PENDING_ROWS, "oldest PENDING workflows"),
        ("delayed", backlog.PARKED_ROWS, "DELAYED workflows due first"),
        ("suspended", backlog.PARKED_ROWS, "SUSPENDED workflows due first"),
        ("waiting", backlog.WAITING_QUEUES, "first queues with work waiting"),
        ("schedules", health.ACTIVE_SCHEDULES, "first active schedules"),
    ):
        if len(found[part]) > most:
            del found[part][most:]
            cut.add(part)
            # Those due later cannot be late before these are.
            is_routine = part in ("delayed", "suspended")
            notes.append(capped(f"only the {most:,} {what} were checked", footnote=is_routine))
    return cut


def _read_queues(
    inspector: Inspector,
    waiting: Sequence[str | None],
    delayed: set[str | None],
    all_pending: Sequence[Workflow] | None,
) -> tuple[dict[str, QueueLoad], list[Cohort]]:
    """Return the load of each queue that has waiting work, and the groups of enqueued workflows."""
    db, scope = inspector.db, inspector.scope
    named = list(inspector.thresholds.workflows)
    names = sorted(filter(None, {*waiting, *delayed}))
    rows = db.batch(queues=backlog.select_named_queues(db, names) if names else None)["queues"]
    queues = {row["name"]: queue_from_row(row) for row in rows}
    holders = defaultdict(list)
    for workflow in all_pending or ():
        holders[workflow.queue].append(workflow)
    loads = {name: QueueLoad(queues[name]) for name in queues}
    cohorts = []
    for batch in in_batches(waiting, QUEUES_AT_ONCE):
        statements = {
            f"{part} {index}": statement
            for index, name in enumerate(batch)
            for part, statement in _queue_statements(
                db, scope, name, queues, named, all_pending is None
            ).items()
        }
        found = defaultdict(list, db.batch(**statements))
        for index, name in enumerate(batch):
            cohorts += backlog.cohorts_from_rows(found[f"cohorts {index}"], name)
            if name and not is_built_in(name):
                loads[name] = QueueLoad(
                    queues.get(name),
                    (*holders[name], *map(workflow_from_row, found[f"holders {index}"])),
                    backlog.starts_from_rows(found[f"starts {index}"]),
                    backlog.starts_from_rows(found[f"partition_starts {index}"]),
                )
    return loads, cohorts


def _queue_statements(
    db: Connection,
    scope: Scope,
    name: str | None,
    queues: Mapping[str, Queue],
    named: Sequence[str],
    read_holders: bool,
) -> shared.Statements:
    # Enough for any SDK's rules, since the workflows that tell the SDK are yet to be read.
    limits = (queues.get(name or "") or Queue("")).limits
    partitioned = limits.partition_queue or has_partition_limits(limits)
    statements: shared.Statements = {
        "cohorts": backlog.select_cohorts(db, scope, name, named, partitioned=partitioned)
    }
    if name and read_holders and not is_built_in(name):
        statements["holders"] = backlog.select_holders(db, name)
    if name and limits.rate_limit_max is not None:
        statements["starts"] = backlog.select_starts(db, name, by_partition=False)
    if name and partitioned and (limits.rate_limit_max, limits.partition_rate_limit_max) != (None, None):
        statements["partition_starts"] = backlog.select_starts(db, name, by_partition=True)
    return statements
