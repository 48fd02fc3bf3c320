"""A workflow name that arrived steadily and now does not. Nothing fails then, so nothing else shows it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from dbos_tui.diagnosis.facts import Facts, rough_duration
from dbos_tui.model.arrivals import ArrivalMinute, Arrivals
from dbos_tui.model.diagnosis import Code, Evidence, Problem, Remedy
from dbos_tui.model.filters import quote
from dbos_tui.model.finished_runs import AppAndName
from dbos_tui.model.thresholds import Thresholds
from dbos_tui.model.times import DAY, HOUR, MINUTE, WEEK
from dbos_tui.model.words import listed, per_minute

HISTORY = 12 * HOUR  # before its last arrival; nights and weekends are told by a day and a week earlier
STEADY_FOR = 15 * MINUTE
STEADY_GAPS = 5  # steady arrivals have gone on for this many times their longest gap
BEYOND_GAPS = 3  # they have stopped after this many times that gap
ONE_OFF_BATCH = 3 * HOUR  # what lasts less, and was not there yesterday, is taken for a batch
NAMES_SHOWN = 5
_AGO = {HOUR: "An hour", DAY: "A day", WEEK: "A week"}


@dataclass(frozen=True)
class TrafficStop:
    """A workflow name whose steady arrivals have ended."""

    kind: AppAndName
    steady: Sequence[ArrivalMinute]  # oldest first
    since: int  # its last arrival, or as far back as was read
    until: int
    is_last_known: bool = True
    busy_before: tuple[int, ...] = ()  # how long ago the same stretch had arrivals
    glimpsed_rate: float | None = None  # a minute, if `steady` holds only glimpses of its arrivals

    @property
    def steady_for(self) -> int:
        return self.steady[-1].last - self.steady[0].first

    @property
    def quiet_for(self) -> int:
        return self.until - self.since


def _longest_gap(minutes: Sequence[ArrivalMinute]) -> int:
    return max((later.first - earlier.last for earlier, later in pairwise(minutes)), default=0)


def stops(arrivals: Arrivals, earlier: Arrivals | None, facts: Facts) -> Iterator[TrafficStop]:
    """Yield a stop for each workflow name that has not arrived for far longer than its recent gaps.

    On a busy database such a name may be missing from `arrivals` altogether, so the `earlier` sample is
    checked too.
    """
    for kind, minutes in arrivals.by_kind.items():
        steady = [each for each in minutes if minutes[-1].last - each.last <= HISTORY]
        stop = TrafficStop(kind, steady, steady[-1].last, arrivals.until)
        if _has_stopped(stop, arrivals, facts):
            yield stop
    for kind, minutes in earlier.by_kind.items() if earlier else ():
        stop = TrafficStop(kind, minutes, arrivals.since, arrivals.until, is_last_known=False)
        if kind not in arrivals.by_kind and earlier and _has_stopped(stop, earlier, facts):
            yield stop


def _has_stopped(stop: TrafficStop, read_in: Arrivals, facts: Facts) -> bool:
    """Return whether the arrivals were steady, and have now been absent far longer than any gap in them."""
    limits, gap = facts.thresholds.of(stop.kind[1]), _longest_gap(stop.steady)
    began_earlier = read_in.is_cut_short and stop.steady[0].first - read_in.since <= max(gap, MINUTE)
    is_steady = sum(each.total for each in stop.steady) >= limits.least_runs and stop.steady_for >= max(
        STEADY_GAPS * gap, MINUTE if began_earlier else STEADY_FOR
    )
    return is_steady and max(BEYOND_GAPS * gap, least_quiet(limits)) <= stop.quiet_for < limits.look_back


def least_quiet(limits: Thresholds) -> int:
    """Return the fewest milliseconds without a new workflow that can count as stopped traffic."""
    return limits.silence if limits.silence_is_fixed else 2 * limits.grace


def was_as_quiet(stop: TrafficStop, then: Arrivals, lead_up: Arrivals | None, ago: int) -> bool | None:
    """Return whether this workflow name had a similar lull `ago` ms earlier, or None if that is unknown.

    `then` holds the arrivals up to the end of that earlier period. `lead_up` holds those before its
    start, and is given if `then` does not reach back that far.
    """
    start = max(stop.since - ago, then.since)
    minutes = then.by_kind.get(stop.kind, ())
    if minutes or (lead_up and stop.kind in lead_up.by_kind):
        edges = [ArrivalMinute(start, start, 0), ArrivalMinute(then.until, then.until, 0)]
        gap = _longest_gap([edges[0], *(each for each in minutes if each.last > start), edges[1]])
        return 2 * gap >= then.until - start
    # Its name was not in use then, which makes a short spell of arrivals a batch.
    was_running = bool(then.by_kind) or then.is_cut_short
    return True if was_running and ago <= DAY and stop.steady_for < ONE_OFF_BATCH else None


def problems(found: Sequence[TrafficStop], facts: Facts) -> Iterator[Problem]:
    """Yield one "traffic stopped" problem for each application, since its workflows often stop together."""
    by_app = defaultdict(list)
    for stop in sorted(found, key=lambda stop: (-stop.quiet_for, stop.kind[1])):
        by_app[stop.kind[0]].append(stop)
    for app, own in by_app.items():
        names, first = [stop.kind[1] for stop in own], own[0]
        quiet = ("" if own[-1].is_last_known else "at least ") + rough_duration(own[-1].quiet_for)
        whose = f" of {app}" if app and len({version.app for version in facts.versions}) > 1 else ""
        summary = f"No {listed(names, 3)}{whose} has arrived for {quiet}"
        owner = f" app:{quote(app)}" if app else ""
        yield Problem(
            key=f"{Code.TRAFFIC_STOPPED} {app!r}",
            code=Code.TRAFFIC_STOPPED,
            summary=summary + (f"; before that, {_rate(first)} came a minute." if len(own) == 1 else "."),
            count=len(own),
            certain=any(stop.busy_before for stop in own),
            evidence=tuple(each for stop in own[:NAMES_SHOWN] for each in _evidence(stop, facts)),
            remedy=Remedy("Check whatever starts these workflows, and that the application is running"),
            filter=f"name:{','.join(map(quote, names))}{owner}",
        )


def _rate(stop: TrafficStop) -> str:
    return per_minute(
        stop.glimpsed_rate or sum(each.total for each in stop.steady) * MINUTE / stop.steady_for
    )


def _evidence(stop: TrafficStop, facts: Facts) -> Iterator[Evidence]:
    name, gap, last = stop.kind[1], _longest_gap(stop.steady), facts.ago(stop.steady[-1].last)
    gaps = (
        "judging by samples" if stop.glimpsed_rate else f"with no gap over {rough_duration(max(gap, MINUTE))}"
    )
    yield Evidence(
        f"{name}: {_rate(stop)} a minute for {rough_duration(stop.steady_for)} until {last}, {gaps}"
        + ("" if stop.is_last_known else "; later ones were not read"),
        filter=f"name:{quote(name)}",
    )
    if stop.busy_before:
        yield Evidence(f"{_AGO[stop.busy_before[0]]} earlier, workflows did arrive in this period")
    else:
        yield Evidence("There is no history from a day or a week earlier to show if this is normal")
