"""`app drain`: waits until a version has no unfinished work, so that its processes can be stopped."""

import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.applications import drain as queries
from dbos_tui.db.queries.applications.versions import read_versions
from dbos_tui.db.sql import id_table
from dbos_tui.diagnosis.facts import rough_duration
from dbos_tui.model import status
from dbos_tui.model.diagnosis_facts import Progress, Wait
from dbos_tui.model.errors import NotFound, Refused
from dbos_tui.model.executors import VersionState
from dbos_tui.model.notes import Note, capped, inferred
from dbos_tui.model.resources import Version, latest_version
from dbos_tui.model.scope import Scope
from dbos_tui.model.times import MINUTE, SECOND, parse_timeout
from dbos_tui.model.words import count_of, did_you_mean, listed
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.applications.scope_check import unknown_app_message
from dbos_tui.reads.applications.versions import versions_and_executors
from dbos_tui.reads.declaration import Answer, Read, ReadParam, SingleOutput
from dbos_tui.reads.diagnosis import shared_facts
from dbos_tui.reads.drain.model import DrainResult, UnfinishedGroup, WorkState
from dbos_tui.reads.drain.present import drain_json, drain_lines
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.reconnecting import reconnecting

TIMED_OUT = 4
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.1, 2.0
PAUSE_TO_READ_RATIO = 20  # a deep backlog is counted less often
REPORT_EVERY = 30 * SECOND
STILL_STARTING = MINUTE


class _WorkLeft(NamedTuple):
    """One count of a version's unfinished workflows, what it was based on, and how long it took."""

    left: int
    versions: Sequence[Version]
    latest_for: Scope | None
    seconds: float


def _drain(inspector: Inspector, version: str, timeout: str = "10m") -> Answer[DrainResult]:
    timeout_ms = parse_timeout(timeout)
    db, scope, began, pause = inspector.db, inspector.scope, time.monotonic(), FIRST_PAUSE_SECONDS
    db.now()  # a database that was never reached is not waited for
    if doubt := unknown_app_message(inspector):  # a mistyped application has no work either
        raise NotFound(doubt)
    reports, deadline = 0, began + timeout_ms / SECOND
    while True:
        count = reconnecting(inspector, lambda: _count(db, scope, version), deadline)
        left, waited = count.left, round((time.monotonic() - began) * SECOND)
        if not left or waited >= timeout_ms:
            break
        time_left = (timeout_ms - waited) / SECOND
        how_far = f"{count_of(left, 'workflow')} left on {version} after {rough_duration(waited)}"
        if reports * REPORT_EVERY <= waited:
            inspector.report(how_far)
            reports += 1
        with inspector.progress(how_far):
            time.sleep(min(max(pause, PAUSE_TO_READ_RATIO * count.seconds), time_left))
        pause = min(pause * 2, LONGEST_PAUSE_SECONDS)
    describe = partial(_result, inspector, version, count, waited, had_work=reports > 0)
    return reconnecting(inspector, describe, deadline)


def _count(db: Connection, scope: Scope, version: str) -> _WorkLeft:
    began = time.monotonic()
    db.expire_schema()
    _require_every_row(db, version)
    versions = read_versions(db, scope)
    latest_for = _latest_for(version, versions, scope)
    left = queries.count_unfinished(db, queries.unfinished_conditions(db, scope, version, latest_for))
    return _WorkLeft(left, versions, latest_for, time.monotonic() - began)


def _result(
    inspector: Inspector, version: str, count: _WorkLeft, waited: int, *, had_work: bool
) -> Answer[DrainResult]:
    """Return the answer for the last count: drained, or what is left and why."""
    db, scope, (left, versions, latest_for, _) = inspector.db, inspector.scope, count
    notes = [inferred(f"{version} is the latest version, so new work goes to it")] if latest_for else []
    if not left:
        notes += _check_drained(db, scope, version, versions, had_work=had_work)
        return Answer([DrainResult(version, 0, waited)], notes)
    if any(
        life.name == version and life.state is VersionState.STRANDED
        for life in versions_and_executors(inspector).rows
    ):
        notes.append(inferred(f"{version} shows no sign of life, so it may never drain; see `problems`"))
    unfinished = queries.read_unfinished(db, queries.unfinished_conditions(db, scope, version, latest_for))
    if queries.DESCRIBED_ROWS <= len(unfinished) < left:
        notes.append(capped(f"only the oldest {queries.DESCRIBED_ROWS:,} of each status are described"))
    return Answer(
        [DrainResult(version, left, waited, _unfinished_groups(db, unfinished))], notes, exit_status=TIMED_OUT
    )


def _require_every_row(db: Connection, version: str) -> None:
    """Refuse if row security can hide unfinished work, or which version the queued work goes to."""
    if filtered := sorted(db.schema.row_security & {"workflow_status", "application_versions"}):
        raise Refused(
            f"cannot tell whether {version} is drained: row security may hide rows of {listed(filtered)}"
            " from this role; connect as a role that sees them all, such as the tables' owner"
        )


def _latest_for(name: str, versions: Sequence[Version], scope: Scope) -> Scope | None:
    """Return the scope of the applications whose latest version this is, or None if there are none."""
    owners = scope.apps or {each.app for each in versions if each.app is not None}
    scopes = [Scope((owner,)) for owner in owners] or [Scope(())]
    found = [each for each in scopes if (latest := latest_version(versions, each)) and latest.name == name]
    return Scope(tuple(app for each in found for app in each.apps or ())) if found else None


def _check_drained(
    db: Connection, scope: Scope, version: str, versions: Sequence[Version], *, had_work: bool
) -> list[Note]:
    """Return a note if a version with no unfinished work began a workflow just now, so may begin more.

    Raise NotFound if the version is unknown.
    """
    recent = queries.read_recent_versions(db, scope)
    known = {*recent, *(each.name for each in versions)}
    if version not in known and not had_work:
        whose = f" for {scope.label}" if scope.apps else ""
        hint = did_you_mean(version, known, 0.5)
        raise NotFound(f"version '{version}' is not registered{whose}, and no recent workflow has it{hint}")
    last = recent.get(version)
    if last is None or db.now() - last >= STILL_STARTING:
        return []
    ago = rough_duration(db.now() - last)
    return [
        inferred(f"{version} began a workflow {ago} ago: a process that still takes requests can begin more")
    ]


def _unfinished_groups(db: Connection, unfinished: Sequence[Workflow]) -> tuple[UnfinishedGroup, ...]:
    """Group unfinished workflows by name and state, with those that will wait longest first."""
    progress: dict[str, Progress] = {}
    for ids in in_batches([each.id for each in unfinished if each.status == status.PENDING]):
        found = db.batch(**shared_facts.progress_statements(db, id_table(ids), children=1))
        progress |= shared_facts.progress_from_rows(found, ids, db.now())
    alike = defaultdict(list)
    for each in unfinished:
        doing, until = _doing(each, progress.get(each.id), db.now())
        alike[each.name, doing].append((each.id, until))
    remainders = (
        UnfinishedGroup(
            name,
            doing,
            tuple(workflow_id for workflow_id, _ in members),
            max((until for _, until in members if until), default=None),
        )
        for (name, doing), members in alike.items()
    )
    return tuple(
        sorted(remainders, key=lambda each: (-(each.until or 0), -len(each.workflow_ids), each.name))
    )


def _doing(workflow: Workflow, progress: Progress | None, now: int) -> tuple[WorkState, int | None]:
    """Return what an unfinished workflow is doing, and until when if that is known."""
    if workflow.status == status.ENQUEUED:
        return WorkState.QUEUED, None
    if progress is None:
        return (
            WorkState.DELAYED if workflow.status == status.DELAYED else WorkState.SUSPENDED,
            workflow.delay_until,
        )
    if (progress.wait_until or 0) > now:
        return (
            WorkState.SLEEPING if progress.wait is Wait.SLEEP else WorkState.WAITING_MESSAGE,
            progress.wait_until,
        )
    return WorkState.WAITING_CHILD if progress.children else WorkState.RUNNING, None


DRAIN = Read(
    ("app", "drain"),
    "wait until a version has no unfinished work",
    _drain,
    SingleOutput(drain_lines, drain_json),
    (
        ReadParam("version", "the version whose processes you want to stop", positional=True, required=True),
        ReadParam("timeout", "exit with 4 after this long (default: 10m; 0 checks once)", metavar="TIME"),
    ),
    for_agents=False,
)
