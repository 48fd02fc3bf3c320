"""The problems that finished runs show: failing steps, waits that run out, regressions and timeouts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.diagnosis.finished_runs import read_step_error
from dbos_tui.db.queries.steps.histories import read_outputs
from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.run_baselines import by_kind
from dbos_tui.diagnosis.significance import even_sample
from dbos_tui.model.diagnosis import Problem
from dbos_tui.model.finished_runs import AppAndName, FinishedRun
from dbos_tui.model.notes import Note, capped
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.times import DAY, HOUR
from dbos_tui.model.words import count_of
from dbos_tui.reads.diagnosis.finished_runs import RunCache
from dbos_tui.reads.diagnosis.outcomes import error_in_words
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.problems.rules import regression, step_errors, timeouts, wait_timeouts
from dbos_tui.reads.problems.rules.regression import RunComparison

T = TypeVar("T")

TIMED_RUNS = 20
MOST_SUSPECTS = 5
WAIT_PROBE_RUNS = 8
EARLIER_WAIT_RUNS = 40  # from each of three times


def failing_steps(log: RunCache, inspector: Inspector, facts: Facts, notes: list[Note]) -> Iterator[Problem]:
    """Yield a problem for each step that often fails in workflows that still succeed."""
    probes = []
    for (_, name), runs in log.recent.items():
        limits = facts.thresholds.of(name)
        if len(news := _new_successes(runs, facts)) >= limits.least_runs:
            probes.append(news[: step_errors.probe_size(limits)])
    probed = ((runs[0].kind, step_errors.failing_steps(runs)) for runs in log.with_steps(probes))
    suspects = [(kind, steps) for kind, steps in probed if steps]
    for kind, steps in _first_few(suspects, "with failing steps", notes):
        times = (facts.now - HOUR, facts.now - facts.thresholds.of(kind[1]).look_back)
        earlier = (run for runs in log.named_before(kind, times) for run in runs[: step_errors.USUAL_RUNS])
        runs = by_kind([*log.recent[kind], *earlier])[kind]
        (succeeded,) = log.with_steps([[run for run in runs if not run.failed]])
        for name in steps:
            yield from step_errors.find(name, succeeded, facts, partial(_error_of, inspector))


def waits_timing_out(log: RunCache, db: Connection, facts: Facts, notes: list[Note]) -> Iterator[Problem]:
    """Yield a problem for each recv or getEvent that times out much more often than it did."""
    probes = [
        news[:WAIT_PROBE_RUNS]
        for (_, name), runs in log.recent.items()
        if len(news := _new_successes(runs, facts)) >= facts.thresholds.of(name).least_runs / 2
        if not runs[0].framework  # a framework keeps a recv open for its own purposes
    ]
    probed = [each for each in _waits_of(log, db, probes) if wait_timeouts.often_ran_out(each)]
    samples = [_with_earlier_successes(log, each[0].run.kind, facts) for each in probed]
    oldest = _waits_of(log, db, [sample[-WAIT_PROBE_RUNS:] for sample in samples])
    suspects = [
        sample
        for sample, new, old in zip(samples, probed, oldest, strict=True)
        if wait_timeouts.may_have_risen(new, old)
    ]
    for waits in _waits_of(log, db, _first_few(suspects, "whose waits time out", notes)):
        yield from wait_timeouts.find(waits, facts)


def _with_earlier_successes(log: RunCache, kind: AppAndName, facts: Facts) -> list[FinishedRun]:
    """Return one workflow name's newest successful runs and a sample of older ones, newest first."""
    newest = facts.thresholds.of(kind[1]).least_runs
    recent, *earlier = (
        [run for run in runs.get(kind, ()) if not run.failed]
        for runs in (log.recent, log.before(HOUR, facts.now), log.before(DAY, facts.now))
    )
    recent.sort(key=lambda run: -run.began)
    sample = (run for runs in (recent[newest:], *earlier) for run in even_sample(runs, EARLIER_WAIT_RUNS))
    return by_kind([*recent[:newest], *sample])[kind]


def _waits_of(
    log: RunCache, db: Connection, groups: Sequence[Sequence[FinishedRun]]
) -> list[list[wait_timeouts.EndedWait]]:
    stepped = log.with_steps(groups)
    outputs = read_outputs(db, {run.id: wait_timeouts.steps_to_read(run) for runs in stepped for run in runs})
    return [
        [it for run in runs for it in wait_timeouts.ended_waits(run, outputs[run.id])] for runs in stepped
    ]


def regressions(log: RunCache, facts: Facts, notes: list[Note]) -> Iterator[Problem]:
    """Yield a problem for each workflow name that fails more or is slower than before."""
    suspects = [each for each in _after_deploys(log, facts) if each.fails_more or each.may_be_slower]
    deployed = {each.newest[0].kind for each in suspects}
    suspects += (each for each in _on_pinned_versions(log, facts) if each.newest[0].kind not in deployed)
    suspects.sort(key=lambda each: (not each.fails_more, -each.slowdown))
    for each in _first_few(suspects, "that may have regressed", notes):
        newest = [run for run in each.newest if run.failed or not each.fails_more]
        newest, first, before = log.with_steps(
            some[:TIMED_RUNS] for some in (newest, each.first, each.before)
        )
        yield from regression.find(each, replace(each, newest=newest, first=first, before=before), facts)


def _after_deploys(log: RunCache, facts: Facts) -> Iterator[RunComparison]:
    """Yield a comparison of each name's runs before and after a recent deploy."""
    around: dict[int, dict[AppAndName, list[FinishedRun]]] = {}  # by the time of a deploy
    for kind, recent in log.recent.items():
        for latest in facts.latest(kind[0]):
            runs = sum(run.version == latest.name for run in recent)
            is_news = facts.now - latest.timestamp < regression.DEPLOY_CHECKED_FOR
            if not is_news or runs < facts.thresholds.of(kind[1]).least_runs / 2:
                continue
            if (time := latest.timestamp) not in around:
                around[time] = log.around(time)
            both_sides = by_kind([*recent, *around[time].get(kind, [])])[kind]
            if found := regression.compare(latest, recent, both_sides, facts):
                yield found


def _on_pinned_versions(log: RunCache, facts: Facts) -> Iterator[RunComparison]:
    """Yield a comparison for each workflow name that got worse, where deploys keep one version name.

    The baseline is the same time yesterday, or an hour ago if yesterday had too few runs.
    """
    for kind, recent in log.recent.items():
        # Whether it has been in use for long enough is for the earlier runs to show.
        may_be_pinned = facts.is_pinned(kind[0], recent[0].version, first_seen=facts.now - DAY)
        if not may_be_pinned or not regression.newest_period(recent, facts):
            continue
        earlier = log.before(DAY, facts.now).get(kind, [])
        if len(earlier) < facts.thresholds.of(kind[1]).least_runs / 2:
            earlier = [run for run in recent if facts.now - run.ended >= HOUR]
        if found := regression.compare_periods(recent, earlier, facts):
            yield found


def timed_out(log: RunCache, facts: Facts, others: Sequence[Problem]) -> Iterator[Problem]:
    """Yield a problem for each name with many timeouts that `others` have not already counted."""
    reported = {each for other in others for each in other.workflow_ids}
    yield from timeouts.find(log.recent, reported, facts)


def _new_successes(runs: Sequence[FinishedRun], facts: Facts) -> list[FinishedRun]:
    look_back = facts.thresholds.of(runs[0].name).look_back
    return [run for run in runs if not run.failed and facts.now - run.ended < look_back]


def _first_few(suspects: list[T], what: str, notes: list[Note]) -> list[T]:
    """Return the first `MOST_SUSPECTS`, and add a note if any are left out."""
    if left_out := len(suspects[MOST_SUSPECTS:]):
        notes.append(capped(f"not checked: {count_of(left_out, 'more workflow name')} {what}"))
    return suspects[:MOST_SUSPECTS]


def _error_of(inspector: Inspector, run: FinishedRun, step: Checkpoint) -> str:
    stored = read_step_error(inspector.db, run.id, step.function_id)
    return error_in_words(inspector, stored) if stored else ""
