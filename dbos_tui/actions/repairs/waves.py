"""Decides which workflows a gradual retry starts next. It does no I/O.

Workflows that failed in one way go in waves of their own: a single probe, ten, a hundred, the rest. After
a wave in which any failed, another probe must pass first. Three probes in a row that fail stop them.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dbos_tui.model.repairs import RetryFamily

WAVE_SIZES = (10, 100)  # between the probe and the rest
MOST_PROBES = 3
MOST_CAUSES = 5  # the rarer ones share their waves
# After this long, a probe or a tenth of a wave that is neither past its step nor failed holds up no others.
SLOW_SECONDS = 30.0


class CauseKey(NamedTuple):
    """The failed step and error by which a gradual retry groups workflows. Each group has its own waves."""

    step_name: str | None
    error: object = None


@dataclass(eq=False)
class _Backlog:
    """The retries that share one cause of failure: those waiting, those being tried, and the next wave
    size.
    """

    step_name: str | None
    waiting: list[RetryFamily]
    trial: dict[RetryFamily, bool | None] = field(
        default_factory=dict
    )  # the probes or wave, and which passed
    began: float = 0.0
    is_probing: bool = True
    has_passed: bool = False
    level: int = 0  # the index in WAVE_SIZES of the next wave

    def start(self, first: int, count: int, now: float) -> list[RetryFamily]:
        taken = self.waiting[first : first + count]
        del self.waiting[first : first + count]
        self.trial |= dict.fromkeys(taken)
        self.began = now
        return taken

    def judge_trial(self, now: float) -> None:
        """Update the state from the outcomes of the retries being tried, once enough are known.

        Probing (trying a few) ends when one passes, and begins again after a wave with a failure.
        """
        verdicts = list(self.trial.values())
        passed, failed, undecided = (verdicts.count(each) for each in (True, False, None))
        if self.is_probing:
            if passed:
                self.is_probing, self.has_passed, self.trial = False, True, {}
        elif verdicts and undecided <= (len(verdicts) // 10 if now - self.began >= SLOW_SECONDS else 0):
            self.level += passed > failed
            self.is_probing = failed > 0
            self.trial = {} if passed else self.trial  # a wave that failed whole counts as its probes


class WaveSchedule:
    """The families of a gradual retry that have yet to start, and the verdicts on those being tried."""

    def __init__(self, causes: Mapping[RetryFamily, CauseKey]) -> None:
        alike = defaultdict(list)
        for family in sorted(
            causes, key=lambda each: each.failed_before
        ):  # a known bad input is a poor probe
            alike[causes[family]].append(family)
        ranked = sorted(alike, key=lambda key: -len(alike[key]))
        self._backlogs = [_Backlog(key.step_name, alike[key]) for key in ranked[:MOST_CAUSES]]
        if rare := ranked[MOST_CAUSES:]:
            self._backlogs.append(_Backlog(rare[0].step_name, [each for key in rare for each in alike[key]]))

    @property
    def undecided(self) -> list[RetryFamily]:
        """Return the started retries that have not yet passed or failed, and on which unstarted ones wait."""
        if not any(each.waiting for each in self._backlogs):
            return []
        deciding = (
            each for each in self._backlogs if any(other.waiting for other in self._sharing_probes(each))
        )
        return [family for each in deciding for family, passed in each.trial.items() if passed is None]

    @property
    def waiting_steps(self) -> list[str | None]:
        """Return the steps at which the families that have not started had failed."""
        return list(dict.fromkeys(each.step_name for each in self._backlogs if each.waiting))

    @property
    def waves_left(self) -> int:
        """Return how many more waves there will be if none fails."""

        def left(backlog: _Backlog) -> int:
            count, waves = len(backlog.waiting), 0
            for size in (
                *[1] * (backlog.is_probing and not backlog.trial),
                *WAVE_SIZES[backlog.level :],
                count,
            ):
                count, waves = count - size, waves + (count > 0)
            return waves

        return max(map(left, self._backlogs), default=0)

    def record(self, family: RetryFamily, *, passed: bool) -> None:
        for backlog in self._backlogs:
            if family in backlog.trial:
                backlog.trial[family] = passed

    def forget(self, families: Iterable[RetryFamily]) -> None:
        """Stop waiting for the outcome of these retries, which were skipped and never started."""
        for family in families:
            for backlog in self._backlogs:
                backlog.trial.pop(family, None)

    def next_wave(self, now: float) -> list[RetryFamily]:
        """Return the families to start now. With none, and none `undecided`, the schedule has ended."""
        for backlog in self._backlogs:
            backlog.judge_trial(now)
        wave = []
        for backlog in (each for each in self._backlogs if each.waiting):
            if not backlog.is_probing and not backlog.trial:
                size = (*WAVE_SIZES[backlog.level :], len(backlog.waiting))[0]
                wave += backlog.start(0, size, now)
            elif backlog.is_probing and _may_probe(backlog, self._sharing_probes(backlog), now):
                # Bad inputs often lie together, so each probe comes from another part of the list.
                wave += backlog.start(len(backlog.waiting) * len(backlog.trial) // MOST_PROBES, 1, now)
        return wave

    def all_the_rest(self) -> list[RetryFamily]:
        """Return every family that has not started, and end the schedule."""
        return [family for each in self._backlogs for family in each.start(0, len(each.waiting), each.began)]

    def _sharing_probes(self, backlog: _Backlog) -> list[_Backlog]:
        """Return the backlogs whose trial retries count together with this one's, including itself.

        One outage gives a step several errors, so they count as one cause until any run gets past the
        step.
        """
        same_step = [each for each in self._backlogs if each.step_name == backlog.step_name]
        return [backlog] if any(each.has_passed for each in same_step) else same_step


def _may_probe(backlog: _Backlog, sharing: Sequence[_Backlog], now: float) -> bool:
    is_awaited = any(None in each.trial.values() and now - each.began < SLOW_SECONDS for each in sharing)
    next_up = max(sharing, key=lambda each: len(each.waiting) / (len(each.trial) + 1))
    return next_up is backlog and not is_awaited and sum(len(each.trial) for each in sharing) < MOST_PROBES
