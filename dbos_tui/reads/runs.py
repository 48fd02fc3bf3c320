"""What finished runs show: what is usual, steps that keep failing, and regressions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.runs import (
    DEEP_RUN_ROWS,
    RUN_ROWS,
    UNVACUUMED_RUN_ROWS,
    read_run_steps,
    read_step_error,
    run_from_row,
    select_runs,
)
from dbos_tui.db.sql import Sql
from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.rules import regression, step_errors, timeouts
from dbos_tui.diagnosis.usual import by_kind, usual_in
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Problem
from dbos_tui.model.notes import Note, capped
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.runs import Kind, Run
from dbos_tui.model.scope import EVERYTHING, Scope
from dbos_tui.model.times import HOUR, MINUTE
from dbos_tui.model.words import count_of
from dbos_tui.reads.endings import error_in_words
from dbos_tui.reads.session import Inspector

T = TypeVar("T")

NEWEST_RUNS = 6
LONGEST_RUNS = 2
TIMED_RUNS = 20
MOST_SUSPECTS = 5
RECENT_RUNS_KEPT = 2 * MINUTE
RARE_RUNS_KEPT = 10 * MINUTE


class RunLog:
    """One check's view of the finished runs. The next inherits their steps, and for a while the runs."""

    def __init__(self, db: Connection, scope: Scope = EVERYTHING, earlier: "RunLog | None" = None) -> None:
        self._db, self._scope = db, scope
        self._inherited: dict[Run, tuple[Checkpoint, ...]] = earlier._steps if earlier else {}
        self._steps: dict[Run, tuple[Checkpoint, ...]] = {}
        self._rare: tuple[int, set[str], dict[Kind, list[Run]]] = earlier._rare if earlier else (0, set(), {})
        self._recent: tuple[int, dict[Kind, list[Run]]] | None = None
        if earlier and earlier._recent and 0 <= db.now() - earlier._recent[0] < RECENT_RUNS_KEPT:
            self._recent = earlier._recent

    @property
    def recent(self) -> dict[Kind, list[Run]]:
        if self._recent is None:
            rows = UNVACUUMED_RUN_ROWS if self._db.schema.unvacuumed else RUN_ROWS
            self._recent = self._db.now(), self._read(select_runs(self._db, self._scope, rows=rows))
        return self._recent[1]

    def with_usual(self, facts: Facts) -> Facts:
        """For the kinds of the workflows that have long been silent."""
        silent = [
            each
            for each in facts.unfinished
            if each.status == status.PENDING
            and facts.should_be_moving(each)
            and facts.silence(each) >= facts.limits(each).silence
        ]
        if not silent:
            return facts
        kinds = {(it.app, it.name): _completed(self.recent.get((it.app, it.name), ())) for it in silent}
        seen = {(run.kind, run.version) for runs in kinds.values() for run in runs}
        rare = {
            each.name
            for each in silent
            if not kinds[each.app, each.name]
            or (not facts.progress[each.id].last_step and ((each.app, each.name), each.version) not in seen)
        }
        further = self._further_back(rare, facts.now)
        kinds = {
            kind: by_kind([*runs, *_completed(further.get(kind, ()))]).get(kind, [])
            for kind, runs in kinds.items()
        }
        few = (
            [*runs[:NEWEST_RUNS], *sorted(runs, key=lambda run: run.took)[-LONGEST_RUNS:]]
            for runs in kinds.values()
        )
        stepped = zip(kinds.items(), self._with_steps(few), strict=True)
        return replace(facts, usual={kind: usual_in(runs, some) for (kind, runs), some in stepped if runs})

    def _further_back(self, names: set[str], now: int) -> dict[Kind, list[Run]]:
        """The dearest read, and of runs that seldom come, so it is kept a while."""
        read_at, known, _ = self._rare
        is_known = names <= known and now - read_at < RARE_RUNS_KEPT
        if names and not is_known and not self._db.schema.unvacuumed:
            deep = select_runs(self._db, EVERYTHING, names=sorted(names), rows=DEEP_RUN_ROWS)
            self._rare = now, names, self._read(deep)
        return self._rare[2]

    def step_errors(self, inspector: Inspector, facts: Facts, notes: list[Note]) -> Iterator[Problem]:
        probes = []
        for (_, name), runs in self.recent.items():
            limits = facts.thresholds.of(name)
            news = [run for run in runs if not run.failed and facts.now - run.ended < limits.look_back]
            if len(news) >= limits.least_runs:
                probes.append(news[: step_errors.probe_size(limits)])
        probed = ((runs[0].kind, step_errors.failing_steps(runs)) for runs in self._with_steps(probes))
        suspects = [(kind, steps) for kind, steps in probed if steps]
        for kind, steps in _first_few(suspects, "with failing steps", notes):
            times = (facts.now - HOUR, facts.now - facts.thresholds.of(kind[1]).look_back)
            slices = self._db.run(
                [select_runs(self._db, self._scope, names=[kind[1]], before=t) for t in times]
            )
            earlier = (
                by_kind(map(run_from_row, rows)).get(kind, [])[: step_errors.USUAL_RUNS] for rows in slices
            )
            runs = by_kind([*self.recent[kind], *(run for each in earlier for run in each)])[kind]
            (succeeded,) = self._with_steps([[run for run in runs if not run.failed]])
            for name in steps:
                yield from step_errors.find(name, succeeded, facts, partial(_error_of, inspector))

    def regressions(self, facts: Facts, notes: list[Note]) -> Iterator[Problem]:
        suspects = []
        around: dict[int, dict[Kind, list[Run]]] = {}  # by the time of a deploy
        for kind, recent in self.recent.items():
            for latest in facts.latest(kind[0]):
                runs = sum(run.version == latest.name for run in recent)
                is_news = facts.now - latest.timestamp < regression.NEWS_FOR
                if not is_news or runs < facts.thresholds.of(kind[1]).least_runs / 2:
                    continue
                if (time := latest.timestamp) not in around:
                    around[time] = self._read(
                        select_runs(self._db, self._scope, before=time),
                        select_runs(self._db, self._scope, after=time),
                    )
                both_sides = by_kind([*recent, *around[time].get(kind, [])])[kind]
                found = regression.compare(latest, recent, both_sides, facts)
                if found and (found.fails_more or found.may_be_slower):
                    suspects.append(found)
        suspects.sort(key=lambda each: (not each.fails_more, -each.slowdown))
        for each in _first_few(suspects, "that may have regressed", notes):
            newest = [run for run in each.newest if run.failed or not each.fails_more]
            newest, first, before = self._with_steps(
                some[:TIMED_RUNS] for some in (newest, each.first, each.before)
            )
            yield from regression.find(each, replace(each, newest=newest, first=first, before=before), facts)

    def timeouts(self, facts: Facts, others: Sequence[Problem]) -> Iterator[Problem]:
        reported = {each for other in others for each in other.workflow_ids}
        yield from timeouts.find(self.recent, reported, facts)

    def _read(self, *statements: Sql) -> dict[Kind, list[Run]]:
        return by_kind(run_from_row(row) for rows in self._db.run(statements) for row in rows)

    def _with_steps(self, groups: Iterable[Sequence[Run]]) -> list[list[Run]]:
        groups = list(groups)
        wanted = {run for runs in groups for run in runs}
        self._steps |= {run: self._inherited[run] for run in wanted if run in self._inherited}
        unknown = wanted - self._steps.keys()
        if self._db.schema.has("operation_outputs"):
            steps = read_run_steps(self._db, [run.id for run in unknown])
            self._steps |= {run: steps[run.id] for run in unknown}
        return [[run._replace(steps=self._steps.get(run)) for run in runs] for runs in groups]


def _completed(runs: Iterable[Run]) -> list[Run]:
    """One that timed out does not show what is usual."""
    return [run for run in runs if not run.timed_out]


def _first_few(suspects: list[T], what: str, notes: list[Note]) -> list[T]:
    if left_out := len(suspects[MOST_SUSPECTS:]):
        notes.append(capped(f"not checked: {count_of(left_out, 'more workflow name')} {what}"))
    return suspects[:MOST_SUSPECTS]


def _error_of(inspector: Inspector, run: Run, step: Checkpoint) -> str:
    stored = read_step_error(inspector.db, run.id, step.function_id)
    return error_in_words(inspector, stored) if stored else ""
