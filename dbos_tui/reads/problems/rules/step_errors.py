"""A step that keeps failing in workflows that catch its error and succeed."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from math import ceil

from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.run_baselines import LEAST_RATIO, Share, own_steps, share
from dbos_tui.model.diagnosis import Code, Evidence, Problem, Remedy
from dbos_tui.model.filters import quote
from dbos_tui.model.finished_runs import FinishedRun
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.thresholds import Thresholds
from dbos_tui.model.times import HOUR
from dbos_tui.reads.problems.rules.run_evidence import newest_and_first

ERRORS_IN_A_PROBE = 2
USUAL_RUNS = 40


def probe_size(limits: Thresholds) -> int:
    """Return how many runs to sample so that a step failing at the threshold's rate almost surely shows."""
    return ceil(2 * ERRORS_IN_A_PROBE / limits.error_rate)


def failing_steps(runs: Sequence[FinishedRun]) -> list[str]:
    """Return the names of the steps that failed in several of these runs."""
    counts = Counter(step.name for run in runs for step in _outcomes(run).values() if step.failed)
    return [name for name, count in counts.items() if count >= ERRORS_IN_A_PROBE]


def _outcomes(run: FinishedRun) -> dict[str, Checkpoint]:
    """Return the run's last step of each name, since an error that a later attempt made good is no
    failure.
    """
    return {step.name: step for step in own_steps(run)}


def find(
    name: str,
    succeeded: Sequence[FinishedRun],
    facts: Facts,
    error_of: Callable[[FinishedRun, Checkpoint], str],
) -> Iterator[Problem]:
    """Yield a problem if step `name` fails unusually often in these successful runs, given newest first."""
    limits = facts.thresholds.of(succeeded[0].name)
    ran = [(run, step) for run in succeeded if (step := _outcomes(run).get(name))]
    news, least = [run for run, _ in ran if facts.now - run.ended < limits.look_back], limits.least_runs
    failed = [step.failed for _, step in ran]
    if len(news) < least or share(failed[:least]).rate < limits.error_rate:
        return
    # The trouble began where the errors stop outweighing the successes, but within the hour.
    within = max(sum(news[0].ended - run.ended < HOUR for run in news), least)
    excess = list(accumulate(each - limits.error_rate for each in failed[:within]))
    count = max(range(least, within + 1), key=lambda runs: (excess[runs - 1], runs))
    now, earlier = share(failed[:count]), failed[count:][-USUAL_RUNS:]
    usual = share(earlier) if len(earlier) >= least / 2 else None
    if usual is None or (now.exceeds(usual) and now.rate >= LEAST_RATIO * usual.rate):
        failures = [(run, step) for run, step in ran[:count] if step.failed]
        yield _problem(facts, failures, now, usual, error_of(*failures[0]))


def _problem(
    facts: Facts,
    failures: Sequence[tuple[FinishedRun, Checkpoint]],
    now: Share,
    usual: Share | None,
    error: str,
) -> Problem:
    """Return the problem of a failing step. `failures` are newest first, and `error` is the newest's."""
    (newest, step), first = failures[0], failures[-1][0]
    against = f", against {usual.rate:.0%} usually" if usual else ""
    history = f"Earlier it failed in {usual}" if usual else "No earlier runs tell what is usual"
    return Problem(
        key=f"{Code.STEP_ERRORS} {(newest.kind, step.name)!r}",
        code=Code.STEP_ERRORS,
        summary=f"Step {step.name} of {newest.name} failed in {now}{against},"
        f" and the workflows went on and succeeded{error and ': ' + error}",
        count=now.failed,
        evidence=(
            *newest_and_first(newest, first, facts),
            Evidence(history, filter=f"status:success name:{quote(newest.name)}"),
        ),
        remedy=Remedy(f"Fix what {step.name} depends on, and check what these runs did without it"),
        workflow_ids=tuple(run.id for run, _ in failures),
    )
