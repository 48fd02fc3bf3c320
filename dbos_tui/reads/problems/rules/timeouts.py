"""Many runs of one kind that were cancelled at their deadlines."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import accumulate

from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.run_baselines import LEAST_RATIO, Share, share
from dbos_tui.model.diagnosis import Code, Evidence, Problem, Remedy
from dbos_tui.model.filters import quote
from dbos_tui.model.finished_runs import AppAndName, FinishedRun
from dbos_tui.reads.problems.rules.run_evidence import newest_and_first

LEAST_RATE = 0.2


def find(
    recent: Mapping[AppAndName, Sequence[FinishedRun]], reported: Collection[str], facts: Facts
) -> Iterator[Problem]:
    """Yield a problem for each workflow name that times out unusually often.

    Each name's runs are newest first. `reported` holds the IDs that another problem has counted.
    """
    timed_out = {run.id for runs in recent.values() for run in runs if run.timed_out}
    for (_, name), runs in recent.items():
        limits = facts.thresholds.of(name)
        # A child inherits its parent's deadline, and is resumed with it.
        own = [run for run in runs if run.parent_id not in timed_out]
        news = [run.timed_out for run in own if facts.now - run.ended < limits.look_back]
        if not any(news[: limits.least_runs]):
            continue
        # The trouble began where the timeouts stop outweighing the other runs.
        excess = list(accumulate(each - LEAST_RATE for each in news))
        count = 1 + max(range(len(news)), key=excess.__getitem__)
        now, earlier = share(news[:count]), share([run.timed_out for run in own[len(news) :]])
        usual = earlier if earlier.of >= limits.least_runs / 2 else None
        lost = [run for run in own[:count] if run.timed_out]
        is_many = sum(run.id not in reported for run in lost) >= limits.least_runs / 2
        is_unusual = usual is None or (now.exceeds(usual) and now.rate >= LEAST_RATIO * usual.rate)
        if is_many and now.rate >= LEAST_RATE and is_unusual:
            yield _problem(lost, now, usual, facts)


def _problem(lost: Sequence[FinishedRun], now: Share, usual: Share | None, facts: Facts) -> Problem:
    newest, first, ids = lost[0], lost[-1], tuple(run.id for run in lost)
    advice = "Fix what holds them up, then resume them: a step that one was in may run twice"
    against = f", against {usual.rate:.0%} usually" if usual else ""
    return Problem(
        key=f"{Code.PAST_DEADLINE} timed out {newest.kind!r}",
        code=Code.PAST_DEADLINE,
        summary=f"{newest.name} timed out in {now}{against}.",
        count=len(ids),
        certain=False,
        evidence=(
            *newest_and_first(newest, first, facts),
            Evidence(
                "Each was cancelled at its deadline; who cancelled it is not stored",
                filter=f"status:cancelled name:{quote(newest.name)}",
            ),
        ),
        remedy=Remedy(advice, "workflow resume", ids),
        workflow_ids=ids,
    )
