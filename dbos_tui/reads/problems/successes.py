"""The runs that got past the steps at which others failed, which show whether a failure has stopped."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from dbos_tui.db.queries.diagnosis.finished_runs import (
    RunSample,
    read_newest_running,
    read_newest_runs,
    read_run_steps,
)
from dbos_tui.diagnosis.errors.episodes import Successes
from dbos_tui.diagnosis.errors.failure_groups import Failure, NameAndStep
from dbos_tui.model.errors import QueryFailed, Unsupported
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.times import SECOND
from dbos_tui.reads.inspector import Inspector

# Each run's steps cost about six buffers, so the failing names share this many runs.
RUNS_IN_ALL = 200
LEAST_RUNS_PER_NAME = 5
MOST_KEPT = 2_000  # of one step
# Workflows do not commit in the order of their end times.
OVERLAP = 5 * SECOND


class _Run(NamedTuple):
    """A run that may have got past a failing step."""

    id: str
    name: str
    began: int
    ended: int | None = None
    succeeded: bool = False


class RecentRuns:
    """The newest finished and running workflows of a scope. Each is read once, however many ask for it."""

    def __init__(self, inspector: Inspector) -> None:
        self._db = db = inspector.db
        self.finished = db.once(partial(read_newest_runs, db, inspector.scope))
        self.running = db.once(partial(read_newest_running, db, inspector.scope))

    def read_ahead(self) -> None:
        """Read the finished and the running workflows now, in one round trip.

        A failed query is ignored here, and reported by the first caller that needs its rows.
        """
        with suppress(QueryFailed, Unsupported):
            self._db.together(self.finished, self.running)


class SuccessCache:
    """A cache of when runs passed each failing step. A later read adds only the runs that are new."""

    def __init__(self) -> None:
        self._times: dict[NameAndStep, dict[str, int]] = {}  # by workflow ID
        self._complete_from: dict[NameAndStep, int] = {}
        self._newest_end = 0

    def read(self, inspector: Inspector, failures: Collection[Failure], recent: RecentRuns) -> None:
        """Read the successes at the steps of these failures."""
        db, scope = inspector.db, inspector.scope
        wanted = {(each.name, each.cause.step_name) for each in failures}
        if not wanted:
            return
        since = max(self._newest_end - OVERLAP, 0) if wanted <= self._times.keys() else 0
        finished = partial(read_newest_runs, db, scope, since) if since else recent.finished
        sample, running = db.together(finished, recent.running)
        runs, reach = _shares_of(sample, {name for name, _ in wanted})
        for each in running:
            runs[each.name].append(_Run(each.id, each.name, each.created_at))
        ids = [run.id for name in sorted({name for name, step in wanted if step}) for run in runs[name]]
        steps = read_run_steps(db, ids) if ids else {}
        self._times = {key: times for key, times in self._times.items() if key in wanted}
        for name, step in wanted:
            passed = {run.id: _passed_at(run, step, steps.get(run.id, ())) for run in runs[name]}
            self._add((name, step), {each: time for each, time in passed.items() if time}, reach[name])
        self._newest_end = max([self._newest_end, *(run.ended for run in sample.runs)])

    def _add(self, key: NameAndStep, times: dict[str, int], complete_from: int) -> None:
        if key in self._times and complete_from <= self._newest_end:  # it joins up with the last read
            complete_from = self._complete_from[key]
        known = sorted((self._times.get(key, {}) | times).items(), key=lambda pair: pair[1])
        if len(known) > MOST_KEPT:
            complete_from = max(complete_from, known[-MOST_KEPT][1])
        self._times[key], self._complete_from[key] = dict(known[-MOST_KEPT:]), complete_from

    def by_step(self, failures: Mapping[str, Failure]) -> dict[NameAndStep, Successes]:
        """Return the times at which runs got past each step, by workflow name and step name.

        A run is left out if `failures` blames that step, as when the step returned an error as its
        output.
        """

        def failed_there(workflow_id: str, step: str | None) -> bool:
            return workflow_id in failures and failures[workflow_id].cause.step_name == step

        return {
            key: Successes(
                [time for each, time in times.items() if not failed_there(each, key[1])],
                self._complete_from[key],
            )
            for key, times in self._times.items()
        }


def _shares_of(sample: RunSample, names: Collection[str]) -> tuple[dict[str, list[_Run]], dict[str, int]]:
    """Return the newest runs of each workflow name, up to an equal limit for each.

    Also return, by name, the time from which no run is missing.
    """
    share = max(RUNS_IN_ALL // len(names), LEAST_RUNS_PER_NAME)
    runs: dict[str, list[_Run]] = defaultdict(list)
    complete_from = dict.fromkeys(names, sample.complete_from)
    for run in sorted(sample.runs, key=lambda run: (run.ended, run.id), reverse=True):
        if run.name in names and len(own := runs[run.name]) < share:
            own.append(_Run(run.id, run.name, run.first_began or run.began, run.ended, not run.failed))
            if len(own) == share:
                complete_from[run.name] = max(run.ended, sample.complete_from)
    return runs, complete_from


def _passed_at(run: _Run, step_name: str | None, steps: Sequence[Checkpoint]) -> int | None:
    """Return when the run got past a step that it never failed. With no step, return when it succeeded."""
    if step_name is None:
        return run.ended if run.succeeded else None
    own = [step for step in steps if step.name == step_name]
    if not own or any(step.failed for step in own):
        return None
    time = own[-1].completed_at or run.ended
    return time if time and time >= run.began else None  # an earlier one is a fork's copy
