"""One SDK's reading of a cron expression: which wall clocks match, and when it fires."""

import copy
import re
from abc import ABC, abstractmethod
from bisect import bisect_left
from calendar import monthrange
from collections.abc import Collection, Iterator
from datetime import date, datetime, time, timedelta, tzinfo

from dbos_tui.model.errors import UsageError
from dbos_tui.model.times import DAY, HOUR, WEEK
from dbos_tui.sdk.cron.fields import CronDialect, parse_fields, split_fields
from dbos_tui.sdk.cron.zones import (
    epoch_ms,
    instants_showing,
    local_time,
    offset_ms,
    wall_clock,
)

_SEARCH_YEARS = 50  # longer than any wait for a given weekday on 29 February
_NEAR_A_CLOCK_CHANGE = 3 * HOUR


class CronReading(ABC):
    """A cron expression as one SDK dialect interprets it."""

    same_in_every_zone: bool
    either_day: bool  # one of the two day fields is enough

    @abstractmethod
    def next_match(self, wall: datetime) -> datetime | None:
        """Return the first matching wall-clock time after this one."""

    @abstractmethod
    def next_tick(self, after_ms: int, zone: tzinfo) -> int | None: ...

    def latest_tick(self, after_ms: int, zone: tzinfo) -> int | None:
        """Return the time by which the next tick has surely fired, with slack around a clock change.

        Cron libraries can fire early or late by the size of the change, so the last run may have been the
        next tick, fired early.
        """
        tick = self._next_sure_tick(after_ms, zone)
        if tick is None:
            return None
        # A change since the tick before the last can matter. Two periods stand in for that distance.
        reach = max((self._next_sure_tick(tick, zone) or tick) - after_ms, _NEAR_A_CLOCK_CHANGE)
        times = [*range(after_ms - reach, tick, WEEK), tick + min(reach, DAY)]
        offsets = {offset_ms(ms, zone) for ms in times}
        if (change := max(offsets) - min(offsets)) == 0:
            return tick
        tick = self._next_sure_tick(after_ms + 2 * change, zone)
        return None if tick is None else tick + change

    def _next_sure_tick(self, after_ms: int, zone: tzinfo) -> int | None:
        """Return the next matching time that daylight saving does not skip. If it occurs twice, return
        the second.
        """
        matches = self._matches(wall_clock(after_ms, zone), zone)
        return next((instants[-1] for instants in matches if instants[0] > after_ms), None)

    def _matches(self, wall: datetime, zone: tzinfo) -> Iterator[list[int]]:
        """Yield the instants of each later matching wall-clock time that exists in the zone."""
        last_year = wall.year + _SEARCH_YEARS
        while (match := self.next_match(wall)) and match.year <= last_year:
            wall = match
            if instants := instants_showing(wall, zone):
                yield instants


def _repeats_each_quarter_hour(minutes: Collection[int]) -> bool:
    """Return whether the minutes repeat every 15, and so are the same in every time zone."""
    return all((minute + 15) % 60 in minutes for minute in minutes)


class PythonReading(CronReading):
    """The Python SDK's interpretation, which uses croniter as that SDK does."""

    def __init__(self, expression: str) -> None:
        from croniter import croniter

        if any(re.match(r"r\b", field) for field in split_fields(expression, (5, 6, 7))):
            raise UsageError("R picks a time at random in each process, so its ticks cannot be known")
        try:
            self._croniter = croniter(expression, 0, second_at_beginning=True)
        except (ValueError, TypeError, LookupError) as error:
            raise UsageError(str(error).rstrip(".")) from None
        self.either_day = not (
            self._croniter.nth_weekday_of_month
            or self._croniter.nearest_weekday
            or ["*"] in self._croniter.expanded[2:5:2]
        )
        minutes, *others = self._croniter.expanded
        del others[4:5]  # seconds
        self.same_in_every_zone = all(field == ["*"] for field in others) and (
            _repeats_each_quarter_hour([minute for minute in minutes if isinstance(minute, int)])
        )

    def next_match(self, wall: datetime) -> datetime | None:
        from croniter import CroniterError

        try:
            return copy.copy(self._croniter).get_next(datetime, wall.replace(microsecond=0))
        except CroniterError:
            return None

    def next_tick(self, after_ms: int, zone: tzinfo) -> int | None:
        tick = self.next_match(local_time(after_ms, zone))
        return epoch_ms(tick) if tick else None


class FieldReading(CronReading):
    """The interpretation of the TypeScript, Go, Java or Rust SDK, as its dialect describes it."""

    def __init__(self, expression: str, dialect: CronDialect) -> None:
        seconds, minutes, hours, self._days, months, self._weekdays = parse_fields(expression, dialect)
        self._seconds, self._months = seconds.values, months.values
        self._minutes_of_day = [hour * 60 + minute for hour in hours.values for minute in minutes.values]
        self.either_day = dialect.either_day and not (self._days.is_star or self._weekdays.is_star)
        self._cron_utils = dialect.cron_utils
        sizes = [len(field.values) for field in (hours, self._days, months, self._weekdays)]
        self.same_in_every_zone = sizes == [24, 31, 12, 7] and _repeats_each_quarter_hour(minutes.values)

    def next_match(self, wall: datetime) -> datetime | None:
        start = wall.replace(microsecond=0) + timedelta(seconds=1)
        for day in self._days_from(start.date()):
            if (found := self._time_from(start.time() if day == start.date() else time())) is not None:
                return datetime.combine(day, found)
        return None

    def next_tick(self, after_ms: int, zone: tzinfo) -> int | None:
        tick = self._next_instant(after_ms, zone)
        if tick is not None and self._cron_utils and local_time(tick, zone).fold:
            # A daily 02:30 fires once on the night that has two.
            first_pass = instants_showing(wall_clock(tick, zone), zone)[0]
            following = self._next_instant(tick, zone)
            lone = following is None or following - tick >= 2 * HOUR
            if lone and self._next_instant(first_pass, zone) == tick:
                return following
        return tick

    def _next_instant(self, after_ms: int, zone: tzinfo) -> int | None:
        def first_after(wall: datetime) -> int | None:
            return next((ms for found in self._matches(wall, zone) for ms in found if ms > after_ms), None)

        wall = wall_clock(after_ms, zone)
        tick = first_after(wall)
        repeat_ms = instants_showing(wall, zone)[-1] - after_ms
        if repeat_ms and (
            tick is None or tick - after_ms > repeat_ms or offset_ms(tick, zone) != offset_ms(after_ms, zone)
        ):
            # The clocks go back before that tick, so an earlier wall clock may come round first.
            return first_after(wall - timedelta(milliseconds=repeat_ms))
        return tick

    def _time_from(self, start: time) -> time | None:
        start_minute = start.hour * 60 + start.minute
        index = bisect_left(self._minutes_of_day, start_minute)
        for minute in self._minutes_of_day[index : index + 2]:
            second = bisect_left(self._seconds, start.second if minute == start_minute else 0)
            if second < len(self._seconds):
                return time(minute // 60, minute % 60, self._seconds[second])
        return None

    def _days_from(self, start: date) -> Iterator[date]:
        for year in range(start.year, min(start.year + _SEARCH_YEARS, date.max.year)):
            for month in self._months:
                if (year, month) < (start.year, start.month):
                    continue
                last = monthrange(year, month)[1]
                for number in range(start.day if (year, month) == (start.year, start.month) else 1, last + 1):
                    if self._runs_on(day := date(year, month, number), last):
                        yield day

    def _runs_on(self, day: date, last: int) -> bool:
        weekday = day.isoweekday() % 7
        rules = self._weekdays.rules
        by_weekday = (
            weekday in self._weekdays.values
            or f"{weekday}#{(day.day + 6) // 7}" in rules
            or (day.day + 7 > last and f"{weekday}l" in rules)
        )
        by_date = day.day in self._days.values or any(
            self._day_named_by(rule, day, last) == day.day for rule in self._days.rules
        )
        return by_date or by_weekday if self.either_day else by_date and by_weekday

    def _day_named_by(self, rule: str, month: date, last: int) -> int | None:
        """Return the day of this month that a rule such as `l-2` or `15w` means, if any."""
        if not rule.endswith("w"):
            return last + int(rule[1:] or 0)
        target = last if rule == "lw" else int(rule[:-1])
        if target > last:
            return None
        if self._cron_utils and rule != "lw" and target == last and month.replace(day=last).isoweekday() == 7:
            return last
        # The nearest weekday never leaves the month.
        workdays = [
            number
            for number in range(max(target - 2, 1), min(target + 2, last) + 1)
            if month.replace(day=number).isoweekday() <= 5
        ]
        return min(workdays, key=lambda number: abs(number - target))
