"""The ticks of a schedule that have no run, told from the IDs of the runs around them."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import islice, pairwise

from dbos_tui.model.errors import UsageError
from dbos_tui.model.resources import MissedTicks
from dbos_tui.sdk.cron.expression import Cron
from dbos_tui.sdk.run_ids import instant_of, time_of_run

MOST_COUNTED = 1_000

CronSpec = tuple[str, str | None, str | None]  # the text, the SDK's language and the time zone


@lru_cache(maxsize=256)
def cron_of(spec: CronSpec) -> Cron | None:
    """Return the parsed expression, or None if it is invalid or has no fixed ticks."""
    try:
        cron = Cron(*spec)
    except UsageError:
        return None
    return None if cron.interval_ms else cron


def missed_ticks(name: str, spec: CronSpec, run_ids: Iterable[str]) -> tuple[MissedTicks, ...]:
    """Return the gaps among a schedule's last runs, oldest first.

    Runs from before a change of the cron text would look like gaps, so none counts until the schedule is
    seen to have fired twice in a row. Triggered runs stand in for as many ticks.
    """
    times = {each: time for each in run_ids if (time := time_of_run(name, each)) is not None}
    ticks = sorted({tick for each in times if (tick := instant_of(name, each)) is not None})
    triggers = [time for each, time in times.items() if instant_of(name, each) is None]
    gaps = [_gap(spec, *pair) for pair in pairwise(ticks)]
    # With a single run before it, a gap counts if the schedule kept to its ticks afterwards.
    start = 0 if not any(gaps[1:2]) else next((at for at, gap in enumerate(gaps) if not gap), len(gaps))
    return tuple(
        gap
        for gap in gaps[start:]
        if gap and sum(gap.first <= it < gap.before for it in triggers) < gap.count
    )


@lru_cache(maxsize=16_384)
def _gap(spec: CronSpec, after: int, before: int) -> MissedTicks | None:
    """Return the cron ticks missed between runs at `after` and `before`, or None.

    It is None unless a tick was due there in every possible SDK and time zone.
    """
    cron = cron_of(spec)
    if cron is None or (cron.next_after(after) or before) >= before:
        return None
    if (cron.surely_due_by(after) or before) >= before:
        return None
    ticks = list(islice(cron.ticks(after, before), MOST_COUNTED + 1))
    return MissedTicks(
        after, before, ticks[0], ticks[-1], min(len(ticks), MOST_COUNTED), len(ticks) > MOST_COUNTED
    )
