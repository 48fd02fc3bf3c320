"""The workflow names whose steady arrivals have stopped."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.diagnosis.arrivals import read_arrivals
from dbos_tui.diagnosis.facts import Facts
from dbos_tui.model.arrivals import Arrivals
from dbos_tui.model.diagnosis import Problem
from dbos_tui.model.scope import Scope
from dbos_tui.model.thresholds import CLOCK_SKEW
from dbos_tui.model.times import DAY, HOUR, MINUTE, WEEK
from dbos_tui.reads.problems.rules import dense_traffic
from dbos_tui.reads.problems.rules import traffic_stopped as rule
from dbos_tui.reads.problems.rules.traffic_stopped import HISTORY, TrafficStop

NEWEST_ROWS = 5_000
EARLIER_ROWS = 2_000
READ_EVERY = 2 * MINUTE
READ_EVERY_IF_STOPPED = MINUTE // 2
LEAD_UP_STEP = 10 * MINUTE  # stops that began about together share one read of what led up to them


class TrafficWatch:
    """Finds workflow names whose arrivals have stopped. It caches them, since it reads thousands of rows."""

    def __init__(self) -> None:
        self._read_at = 0
        self._stops: list[TrafficStop] = []

    def problems(self, db: Connection, scope: Scope, facts: Facts) -> Iterator[Problem]:
        if not 0 <= facts.now - self._read_at < (READ_EVERY_IF_STOPPED if self._stops else READ_EVERY):
            self._stops, self._read_at = _read_stops(db, scope, facts), facts.now
        yield from rule.problems(self._stops, facts)


def _read_stops(db: Connection, scope: Scope, facts: Facts) -> list[TrafficStop]:
    now = facts.now
    oldest = now - max(each.look_back for each in facts.thresholds.every()) - HISTORY
    (newest,) = read_arrivals(db, scope, [(oldest, now + CLOCK_SKEW)], NEWEST_ROWS)
    newest = newest._replace(until=now)
    periods = [(end - HISTORY, end) for end in dense_traffic.glimpse_ends(newest)]
    earlier, glimpses = db.together(
        lambda: _read_earlier(db, scope, newest),
        lambda: read_arrivals(db, scope, periods, dense_traffic.GLIMPSE_ROWS),
    )
    found = (*dense_traffic.stops(newest, glimpses, facts), *rule.stops(newest, earlier, facts))
    stops = list({stop.kind: stop for stop in reversed(found)}.values())
    for ago in (DAY, WEEK):
        stops = _unless_as_quiet(db, scope, stops, ago)
    # An hourly batch shows in its own gaps, unless less than an hour before it was read.
    unsure = [stop for stop in stops if stop.since - newest.since < HOUR and stop.quiet_for < HOUR]
    unsure = [stop for stop in unsure if not stop.busy_before]
    still = {stop.kind for stop in _unless_as_quiet(db, scope, unsure, HOUR)}
    return [stop for stop in stops if stop not in unsure or stop.kind in still]


def _read_earlier(db: Connection, scope: Scope, newest: Arrivals) -> Arrivals | None:
    """Return arrivals from before the newest: at this time yesterday, if the database is that old."""
    now, earlier = newest.until, None
    for end in (now - DAY, min(now - HOUR, newest.since)) if newest.since > now - DAY else ():
        if not (earlier and earlier.by_kind):
            (earlier,) = read_arrivals(db, scope, [(end - HISTORY, end)], EARLIER_ROWS)
    return earlier


def _unless_as_quiet(
    db: Connection, scope: Scope, stops: Sequence[TrafficStop], ago: int
) -> list[TrafficStop]:
    """Return the traffic stops, without those whose workflow name had a similar lull `ago` ms earlier.

    A stop whose name was busy then gets `ago` added to its `busy_before`.
    """
    if not stops:
        return []
    start = min(stop.since for stop in stops) - ago
    (then,) = read_arrivals(db, scope, [(start - HISTORY, stops[0].until - ago)], EARLIER_ROWS)
    unseen = [stop for stop in stops if then.is_cut_short and stop.kind not in then.by_kind]
    ends = {stop.kind: (stop.since - ago) // LEAD_UP_STEP * LEAD_UP_STEP for stop in unseen}
    times = sorted(set(ends.values()))
    found = read_arrivals(db, scope, [(end - HISTORY, end) for end in times], EARLIER_ROWS)
    lead_ups = {kind: found[times.index(end)] for kind, end in ends.items()}
    judged = ((stop, rule.was_as_quiet(stop, then, lead_ups.get(stop.kind), ago)) for stop in stops)
    return [
        stop if was_quiet is None else replace(stop, busy_before=(*stop.busy_before, ago))
        for stop, was_quiet in judged
        if not was_quiet
    ]
