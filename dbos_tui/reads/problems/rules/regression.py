"""A workflow that fails more, or is much slower, on the latest version than on the one before.

Where the version is pinned no deploy shows, so its newest runs are compared with earlier ones.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.run_baselines import (
    LEAST_RATIO,
    MAX_LOG_P,
    MORE_FAILURES,
    NOTICEABLE_MS,
    Share,
    own_steps,
    share,
)
from dbos_tui.diagnosis.significance import fisher_log_p, mood_log_p
from dbos_tui.model.diagnosis import Code, Evidence, Problem, Remedy
from dbos_tui.model.filters import quote
from dbos_tui.model.finished_runs import FinishedRun
from dbos_tui.model.resources import Version
from dbos_tui.model.thresholds import Thresholds
from dbos_tui.model.times import HOUR, SECOND, WEEK, span
from dbos_tui.model.words import short_version

DEPLOY_CHECKED_FOR = WEEK
STILL_FAILING = 5  # a pinned version's trouble is over when this many of its newest runs succeed

Times = dict[str | None, int]


@dataclass(frozen=True)
class RunComparison:
    """One workflow name's runs around a deploy: the newest, the first after it, and those before it.

    Each is ordered newest first. The deploy is blamed only if the first runs after it were already worse.
    """

    latest: Version | None  # None for two periods on a pinned version
    newest: Sequence[FinishedRun]
    first: Sequence[FinishedRun]
    before: Sequence[FinishedRun]
    limits: Thresholds

    @property
    def fails_more(self) -> bool:
        """Return whether the failure rate is clearly higher than before, and failures go on."""
        now, first, before = (_failures(runs) for runs in (self.newest, self.first, self.before))
        # An outage that began just before the deploy shows in the last few alone.
        usual = max(before.rate, _failures(self.before[: self.limits.least_runs // 2]).rate)
        goes_on = _failures(self.newest[: self.limits.least_runs]).failed > 0
        is_worse = min(now.rate, first.rate) >= usual + MORE_FAILURES and now.rate >= LEAST_RATIO * usual
        return goes_on and is_worse and now.exceeds(before)

    @property
    def slowdown(self) -> float:
        """Return an upper bound on the ratio of new to old mean duration. SQLite may store whole seconds."""
        rounding = SECOND * all(run.took % SECOND == 0 for run in self.before)
        now, before = (fmean(run.took for run in runs) for runs in (self.newest, self.before))
        return (now + rounding) / max(before, NOTICEABLE_MS / 4)

    @property
    def may_be_slower(self) -> bool:
        """Return whether durations have grown enough that the steps are worth reading."""
        return self.slowdown >= (1 + self.limits.slowdown) / 2


def _failures(runs: Sequence[FinishedRun]) -> Share:
    return share([run.failed for run in runs])


def compare(
    latest: Version, recent: Sequence[FinishedRun], around: Sequence[FinishedRun], facts: Facts
) -> RunComparison | None:
    """Return the runs to compare across a deploy, or None if either side has too few.

    `around` holds the name's runs on both sides of the deploy, with the recent ones.
    """
    limits = facts.thresholds.of(recent[0].name)
    previous = next((run.version for run in around if run.version not in (latest.name, None)), None)
    before = [run for run in around if run.version == previous]
    newest = [run for run in recent if run.version == latest.name]
    first = [run for run in around if run.version == latest.name and run.ended >= latest.timestamp - SECOND]
    if previous is None or min(len(before), len(newest), len(first)) < limits.least_runs / 2:
        return None
    return RunComparison(latest, newest, first[-2 * limits.least_runs :], before, limits)


def compare_periods(
    recent: Sequence[FinishedRun], earlier: Sequence[FinishedRun], facts: Facts
) -> RunComparison | None:
    """Return a comparison if the newest runs fail more or are slower than `earlier` ones, or else None.

    It is for applications that keep one version name across deploys. No deploy time narrows the search
    there, so it demands stronger significance than a comparison across a deploy.
    """
    limits = facts.thresholds.of(recent[0].name)
    newest = newest_period(recent, facts)
    before = [run for run in earlier if newest and run.version == newest[0].version and run not in newest]
    if len(before) < limits.least_runs / 2 or not facts.is_pinned(*_version_of(newest), before[-1].ended):
        return None
    found = RunComparison(None, newest, newest, before, limits)
    if found.fails_more:
        is_clear = fisher_log_p(*_failures(newest), *_failures(before)) <= MAX_LOG_P
        return found if is_clear and any(run.failed for run in newest[:STILL_FAILING]) else None
    now, then = (sorted(run.took for run in runs if not run.failed) for runs in (newest, before))
    is_slower = mood_log_p(now, then, 50) <= MAX_LOG_P or mood_log_p(now, then, 90) <= MAX_LOG_P
    return found if is_slower and found.may_be_slower else None


def newest_period(recent: Sequence[FinishedRun], facts: Facts) -> list[FinishedRun]:
    """Return the newest runs that share the last run's version, or an empty list if there are too few.

    They come from the last hour if that has enough, and else from the whole look-back time.
    """
    limits = facts.thresholds.of(recent[0].name)
    for within in (min(HOUR, limits.look_back), limits.look_back):
        runs = [run for run in recent if run.version == recent[0].version and facts.now - run.ended < within]
        if len(runs) >= limits.least_runs / 2:
            return runs[: limits.least_runs]
    return []


def _version_of(runs: Sequence[FinishedRun]) -> tuple[str | None, str | None]:
    return runs[0].app, runs[0].version


def find(runs: RunComparison, with_steps: RunComparison, facts: Facts) -> Iterator[Problem]:
    """Yield a problem if the new runs fail more or are slower. `with_steps` is a sample of `runs`, with
    steps.
    """
    if runs.fails_more:
        steps = (own_steps(run) for run in with_steps.newest if run.failed and not run.timed_out)
        blamed = Counter(next((step.name for step in reversed(each) if step.failed), None) for each in steps)
        yield _problem(facts, runs, max(blamed, key=blamed.__getitem__, default=None))
        return
    now, first, before = (_times(each) for each in (with_steps.newest, with_steps.first, with_steps.before))
    if None in now and None in first and None in before:
        least = max(before[None] * runs.limits.slowdown, before[None] + NOTICEABLE_MS)
        if min(now[None], first[None]) >= least:
            step = max(filter(None, now), key=lambda name: now[name] - before.get(name, 0), default=None)
            yield _problem(facts, runs, step, (now, before))


def _times(runs: Sequence[FinishedRun]) -> Times:
    """Return the median milliseconds in each step, and their total under None. Waits are left out."""
    times: dict[str | None, list[int]] = defaultdict(list)
    for run in runs:
        own: Counter[str | None] = Counter()
        for step in own_steps(run):
            if step.started_at and step.completed_at:
                own[step.name] += step.completed_at - step.started_at
        has_waits = len(own_steps(run)) < len(run.steps or ())
        # Without step times there is only the workflow's own, and a whole second of it may be rounding.
        whole = run.took - SECOND * (run.took > 0 and run.took % SECOND == 0)
        if not run.failed and (own or not has_waits):
            for name, took in (*own.items(), (None, own.total() if own else whole)):
                times[name].append(took)
    return {name: round(median(each)) for name, each in times.items()}


def _problem(
    facts: Facts, runs: RunComparison, step: str | None, times: tuple[Times, Times] | None = None
) -> Problem:
    """Return the problem of a regression. For a slowdown, `times` holds the new and the old step times."""
    app, name = runs.newest[0].kind
    ids = tuple(run.id for run in runs.newest if run.failed or times)
    if runs.latest:
        new, old = f"on {short_version(runs.latest.name)}", f"on {short_version(runs.before[0].version)}"
        evidence, remedy = _after_deploy(facts, runs, runs.latest)
    else:
        new, old = "now", facts.ago(runs.before[0].ended)
        evidence, remedy = _on_pinned_version(runs)
    change = (
        _how_much_slower(f"{new} than {old}", step, *times)
        if times
        else _how_much_worse(runs, step, new, old)
    )
    sampled = Evidence("The figures are of samples, and whatever else changed then would look the same")
    return Problem(
        key=f"{Code.REGRESSION} {(app, name)!r}",
        code=Code.REGRESSION,
        summary=f"{name} {change}.",
        count=len(ids),
        certain=False,
        evidence=(*evidence, sampled),
        remedy=remedy,
        workflow_ids=ids,
    )


def _how_much_slower(sides: str, step: str | None, now: Times, before: Times) -> str:
    change = f"is slower {sides}: {span(now[None])} against {span(before[None])}"
    was = span(before[step]) if step in before else "none"
    return change + (f"; step {step} takes {span(now[step])} against {was}" if step else "")


def _how_much_worse(runs: RunComparison, step: str | None, new: str, old: str) -> str:
    timed_out = sum(run.timed_out for run in runs.newest)
    only_those = all(run.timed_out for run in (*runs.newest, *runs.before) if run.failed)
    change = f"{'times out' if only_those else 'fails'} more {new} than {old}"
    change += f", at step {step}" if step and 2 * timed_out < _failures(runs.newest).failed else ""
    change += f": {_failures(runs.newest)} against {_failures(runs.before)}"
    return change + (f"; {timed_out:,} of those {new} timed out" if timed_out and not only_those else "")


def _after_deploy(facts: Facts, runs: RunComparison, latest: Version) -> tuple[list[Evidence], Remedy]:
    name, old = quote(runs.newest[0].name), runs.before[0].version or ""
    advice = f"Fix it, or roll back: start a process on {short_version(old)} and make that the latest"
    evidence = [
        Evidence(f"Version {short_version(latest.name)} became the latest {facts.ago(latest.timestamp)}"),
        *(
            Evidence(f"Its runs on {short_version(v)}", filter=f"name:{name} version:{quote(v)}")
            for v in (latest.name, old)
        ),
    ]
    return evidence, Remedy(advice, "app set-latest", (old,)) if facts.features.versions else Remedy(advice)


def _on_pinned_version(runs: RunComparison) -> tuple[list[Evidence], Remedy]:
    newest, earlier = runs.newest[0], runs.before[0]
    evidence = [
        Evidence(f"Version {newest.version} seems pinned, so no deploy shows and two periods were compared"),
        Evidence(f"The newest run, {newest.id}", newest.id),
        Evidence(f"An earlier run, {earlier.id}", earlier.id),
    ]
    return evidence, Remedy("Look for a deploy or an outage between those times, and fix it or roll it back")
