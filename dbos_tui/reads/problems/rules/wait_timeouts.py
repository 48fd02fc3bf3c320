"""A recv or getEvent that now runs out far more often than before, in workflows that go on and succeed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from dbos_tui import payloads
from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.run_baselines import MAX_LOG_P, Share, share
from dbos_tui.diagnosis.significance import fisher_log_p
from dbos_tui.model.diagnosis import Code, Evidence, Problem, Remedy
from dbos_tui.model.filters import quote
from dbos_tui.model.finished_runs import FinishedRun
from dbos_tui.model.restart import Checkpoint
from dbos_tui.model.stored import Stored
from dbos_tui.model.times import SECOND
from dbos_tui.reads.problems.rules.run_evidence import newest_and_first
from dbos_tui.sdk.built_in_steps import RECEIVE, SLEEP, WAITS_WITH_DEADLINE

# The least rise in the share of runs whose wait runs out.
LEAST_RISE = 0.3

# A wait's step name, and that of the last other step before it. No topic is stored to tell waits apart.
WaitPlace = tuple[str, str | None]


class EndedWait(NamedTuple):
    """One finished recv or getEvent, and whether it timed out."""

    run: FinishedRun
    place: WaitPlace
    ran_out: bool


def _last_waits(run: FinishedRun) -> dict[WaitPlace, Checkpoint]:
    """Return the run's last recv or getEvent at each place in its code, known by the step before it.

    Only the last counts, since a loop may wait again until a message comes.
    """
    waits: dict[WaitPlace, Checkpoint] = {}
    after = None
    for step in run.steps or ():
        if step.name in WAITS_WITH_DEADLINE:
            waits[step.name, after] = step
        elif step.name != SLEEP:
            after = step.name
    return waits


def steps_to_read(run: FinishedRun) -> list[int]:
    """Return the IDs of the steps whose outputs `ended_waits` needs: each wait's, and its deadline's."""
    sleeps = {step.function_id for step in run.steps or () if step.name == SLEEP}
    waits = {step.function_id for step in _last_waits(run).values()}
    return sorted(waits | (sleeps & {each + 1 for each in waits}))


def ended_waits(run: FinishedRun, outputs: Mapping[int, Stored]) -> Iterator[EndedWait]:
    """Yield the run's last wait at each place in its code, with whether it timed out."""
    for place, step in _last_waits(run).items():
        yield EndedWait(
            run, place, _ran_out(step, outputs.get(step.function_id), outputs.get(step.function_id + 1))
        )


def _ran_out(wait: Checkpoint, output: Stored | None, deadline: Stored | None) -> bool:
    """Return whether a wait timed out: it got no value or, if that is unreadable, lasted to its deadline."""
    if output is None or wait.failed:  # Go records a timeout as an error
        return True
    if (payload := payloads.decode(output)).readable:
        return payloads.is_null(payload)
    until = payloads.wake_time_ms(deadline) if deadline else None
    return until is not None and (wait.completed_at or 0) > until - SECOND // 10


def _by_place(waits: Iterable[EndedWait]) -> dict[WaitPlace, list[EndedWait]]:
    """Group waits by their place in the workflow's code, the most recently started run first."""
    places = defaultdict(list)
    for each in sorted(waits, key=lambda each: (-each.run.began, -each.run.ended)):
        places[each.place].append(each)
    return places


def _share(waits: Iterable[EndedWait]) -> Share:
    return share([each.ran_out for each in waits])


def often_ran_out(waits: Sequence[EndedWait]) -> bool:
    """Return whether any one recv or getEvent in the code timed out often enough to investigate."""
    return any(_share(own).rate >= LEAST_RISE for own in _by_place(waits).values())


def may_have_risen(newest: Sequence[EndedWait], oldest: Sequence[EndedWait]) -> bool:
    """Return whether any one recv or getEvent times out noticeably more in `newest` than in `oldest`."""
    before = _by_place(oldest)
    rises = (
        _share(own).rate - _share(before[place]).rate
        for place, own in _by_place(newest).items()
        if place in before
    )
    return any(each >= LEAST_RISE / 2 for each in rises)


def find(waits: Sequence[EndedWait], facts: Facts) -> Iterator[Problem]:
    """Yield a problem for each recv or getEvent in the code that times out much more often than it did.

    `waits` come from the successful runs of one workflow name.
    """
    for own in _by_place(waits).values():
        limits, overall = facts.thresholds.of(own[0].run.name), _share(own).rate
        # The change came where the newer runs exceed the overall rate by the most.
        excess = list(accumulate(each.ran_out - overall for each in own))
        count = 1 + max(range(len(own)), key=excess.__getitem__)
        now, before = _share(own[:count]), _share(own[count:])
        is_enough = min(now.failed, before.of) >= limits.least_runs / 2
        goes_on = _share(own[: max(limits.least_runs // 4, 1)]).rate >= before.rate + LEAST_RISE
        is_clear = now.rate >= before.rate + LEAST_RISE and fisher_log_p(*now, *before) <= MAX_LOG_P
        if is_enough and goes_on and is_clear:
            yield _problem([each for each in own[:count] if each.ran_out], now, before, facts)


def _problem(lost: Sequence[EndedWait], now: Share, before: Share, facts: Facts) -> Problem:
    (name, after), newest, first = lost[0].place, lost[0].run, lost[-1].run
    awaited = "a message" if name == RECEIVE else "an event"
    place = f" after {after.removeprefix('DBOS.')}" if after else ""
    return Problem(
        key=f"{Code.WAIT_TIMEOUTS} {(newest.kind, name, after)!r}",
        code=Code.WAIT_TIMEOUTS,
        summary=f"The wait of {newest.name} for {awaited}{place} timed out in {now},"
        f" against {before.rate:.0%} before, and the workflows still succeeded.",
        count=now.failed,
        evidence=(
            *newest_and_first(newest, first, facts),
            Evidence(
                f"Before that it timed out in {before}", filter=f"status:success name:{quote(newest.name)}"
            ),
        ),
        remedy=Remedy(f"Fix whatever should provide {awaited}, and check what these runs did without it"),
        workflow_ids=tuple(each.run.id for each in lost),
    )
