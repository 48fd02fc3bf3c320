"""Reads and caches the samples of finished runs that baselines come from."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.diagnosis.finished_runs import (
    DEEP_RUN_ROWS,
    EARLIER_RUN_ROWS,
    RunSample,
    read_newest_runs,
    read_run_steps,
    run_from_row,
    select_runs,
)
from dbos_tui.db.sql import Sql
from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.run_baselines import by_kind, usual_in, usual_start_in
from dbos_tui.diagnosis.unfinished_verdict import is_unhindered
from dbos_tui.model import status
from dbos_tui.model.finished_runs import AppAndName, FinishedRun
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.scope import EVERYTHING, Scope
from dbos_tui.model.times import MINUTE
from dbos_tui.model.workflow import Workflow

NEWEST_RUNS = 6
LONGEST_RUNS = 2
RECENT_RUNS_KEPT = 2 * MINUTE
RARE_RUNS_KEPT = 10 * MINUTE


class RunCache:
    """A cache of finished workflows for one round of problem checks.

    It reuses the steps, and for a while the runs, of `earlier`, the previous round's cache. `ignored`
    gets failed runs' end times by ID, and returns the IDs to leave out. `newest_runs` replaces
    `read_newest_runs`, for a caller that shares that read.
    """

    def __init__(
        self,
        db: Connection,
        scope: Scope = EVERYTHING,
        earlier: "RunCache | None" = None,
        ignored: Callable[[Mapping[str, int]], Container[str]] = lambda failed_at: (),
        newest_runs: Callable[[], RunSample] | None = None,
    ) -> None:
        self._db, self._scope, self._ignored = db, scope, ignored
        self._newest_runs = newest_runs or partial(read_newest_runs, db, scope)
        self._inherited: dict[FinishedRun, tuple[Checkpoint, ...]] = earlier._steps if earlier else {}
        self._steps: dict[FinishedRun, tuple[Checkpoint, ...]] = {}
        self._rare: tuple[int, set[str], dict[AppAndName, list[FinishedRun]]] = (
            earlier._rare if earlier else (0, set(), {})
        )
        self._earlier: dict[int, tuple[int, dict[AppAndName, list[FinishedRun]]]] = (
            earlier._earlier if earlier else {}
        )
        self._recent: tuple[int, dict[AppAndName, list[FinishedRun]]] | None = None
        self._reach: int | None = earlier._reach if earlier else None  # where the recent runs leave off
        if earlier and earlier._recent and 0 <= db.now() - earlier._recent[0] < RECENT_RUNS_KEPT:
            self._recent = earlier._recent

    @property
    def recent(self) -> dict[AppAndName, list[FinishedRun]]:
        """Return the most recently finished runs by application and name, newest first."""
        if self._recent is None:
            sample = self._newest_runs()
            self._recent, self._reach = (self._db.now(), self._by_kind(sample.runs)), sample.reach
        return self._recent[1]

    def with_usual(self, facts: Facts) -> Facts:
        """Return the facts with a baseline from finished runs, for each name or queue that seems stalled."""
        facts = self._with_usual_starts(facts)
        silent = [each for each in facts.unfinished if _needs_usual(each, facts)]
        if not silent:
            return facts
        kinds = {(it.app, it.name): _completed(self.recent.get((it.app, it.name), ())) for it in silent}
        seen = {(run.kind, run.version) for runs in kinds.values() for run in runs}
        rare = {
            each.name
            for each in silent
            if len(kinds[each.app, each.name]) < facts.limits(each).least_runs / 2
            or (not facts.progress[each.id].last_step and ((each.app, each.name), each.version) not in seen)
        }
        further = self._further_back(rare, facts.now)
        kinds = {
            kind: by_kind([*runs, *_completed(further.get(kind, ()))]).get(kind, [])
            for kind, runs in kinds.items()
        }
        few = (
            [*runs[:NEWEST_RUNS], *sorted(runs, key=lambda run: run.ended - run.began)[-LONGEST_RUNS:]]
            for runs in kinds.values()
        )
        stepped = zip(kinds.items(), self.with_steps(few), strict=True)
        return replace(facts, usual={kind: usual_in(runs, some) for (kind, runs), some in stepped if runs})

    def _with_usual_starts(self, facts: Facts) -> Facts:
        """Return the facts with how soon work usually starts, on queues where some waits for no reason."""
        waiting = {(it.app, it.queue or "") for it in facts.unfinished if _waits_unexplained(it, facts)}
        if not waiting:
            return facts
        by_queue = defaultdict(list)
        for run in chain.from_iterable(self.recent.values()):
            by_queue[run.queue].append(run)
        starts = {
            (app, queue): usual_start_in(it for it in by_queue[queue] if Scope.of_owner(app).includes(it.app))
            for app, queue in waiting
        }
        return replace(facts, usual_starts=starts)

    def successes_like(self, workflow: Workflow) -> list[FinishedRun]:
        """Return the already read successful runs with this workflow's name and version, newest first."""
        kind = (workflow.app, workflow.name)
        runs = by_kind([*self.recent.get(kind, ()), *self._rare[2].get(kind, ())]).get(kind, [])
        return [run for run in runs if not run.failed and run.version == workflow.version]

    def _further_back(self, names: set[str], now: int) -> dict[AppAndName, list[FinishedRun]]:
        """Return older runs of these rarely run names. This is the costliest read, so it is cached."""
        read_at, known, _ = self._rare
        is_known = names <= known and now - read_at < RARE_RUNS_KEPT
        if names and not is_known:
            deep = select_runs(
                self._db, EVERYTHING, names=sorted(names), before=self._reach, rows=DEEP_RUN_ROWS
            )
            self._rare = now, names, self._read(deep)
        return self._rare[2]

    def before(self, age: int, now: int) -> dict[AppAndName, list[FinishedRun]]:
        """Return a sample of the runs that ended just before `age` milliseconds ago, cached for a while."""
        read_at, _ = self._earlier.get(age, (0, {}))
        if not 0 <= now - read_at < RARE_RUNS_KEPT:
            statement = select_runs(self._db, self._scope, before=now - age, rows=EARLIER_RUN_ROWS)
            self._earlier[age] = now, self._read(statement)
        return self._earlier[age][1]

    def named_before(self, kind: AppAndName, times: Sequence[int]) -> list[list[FinishedRun]]:
        """Return, for each of `times`, the runs of this application and name that ended just before it."""
        found = self._db.run([select_runs(self._db, self._scope, names=[kind[1]], before=t) for t in times])
        return [self._by_kind(map(run_from_row, rows)).get(kind, []) for rows in found]

    def around(self, time: int) -> dict[AppAndName, list[FinishedRun]]:
        """Return the runs that ended just before and just after a time."""
        db, scope = self._db, self._scope
        return self._read(select_runs(db, scope, before=time), select_runs(db, scope, after=time))

    def _read(self, *statements: Sql) -> dict[AppAndName, list[FinishedRun]]:
        return self._by_kind(run_from_row(row) for rows in self._db.run(statements) for row in rows)

    def _by_kind(self, found: Iterable[FinishedRun]) -> dict[AppAndName, list[FinishedRun]]:
        runs = list(found)
        left_out = self._ignored({run.id: run.ended for run in runs if run.failed and not run.timed_out})
        return by_kind(run for run in runs if run.id not in left_out)

    def with_steps(self, groups: Iterable[Sequence[FinishedRun]]) -> list[list[FinishedRun]]:
        """Return the same runs with their last steps, in one round trip for those not read before."""
        groups = list(groups)
        wanted = {run for runs in groups for run in runs}
        self._steps |= {run: self._inherited[run] for run in wanted if run in self._inherited}
        unknown = wanted - self._steps.keys()
        if self._db.schema.has("operation_outputs"):
            steps = read_run_steps(self._db, [run.id for run in unknown])
            self._steps |= {run: steps[run.id] for run in unknown}
        return [[run._replace(steps=self._steps.get(run)) for run in runs] for runs in groups]


def _needs_usual(workflow: Workflow, facts: Facts) -> bool:
    """Return whether the workflow has been silent for long enough that its name's baseline is needed."""
    own = facts.progress.get(workflow.id)
    if workflow.status != status.PENDING or own is None:
        return False
    queued = {it.queue for it in own.children if it.status == status.ENQUEUED}
    if facts.is_quiet(workflow):
        return facts.should_be_moving(workflow) or bool(queued)
    if queued & facts.loads.keys():  # it may be in a deadlock
        return True
    return facts.has_no_step(workflow) and facts.age(workflow) >= facts.limits(workflow).grace


def _waits_unexplained(workflow: Workflow, facts: Facts) -> bool:
    """Return whether the workflow has been enqueued for a while, though nothing holds it back."""
    return workflow.status == status.ENQUEUED and facts.is_quiet(workflow) and is_unhindered(workflow, facts)


def _completed(runs: Iterable[FinishedRun]) -> list[FinishedRun]:
    """Return the runs that did not time out, since only those show what is usual."""
    return [run for run in runs if not run.timed_out]
