"""A cron expression in English."""

import re
from datetime import datetime

from dbos_tui.sdk.cron.fields import split_fields

_UNITS = (("hour", 3600), ("minute", 60), ("second", 1))


def interval_in_words(ms: int) -> str:
    """Return a phrase such as "Every 1 hour 30 minutes"."""
    parts = []
    rest = ms // 1000
    for unit, seconds in _UNITS:
        count, rest = divmod(rest, seconds)
        if count:
            parts.append(f"{count} {unit}{'s' if count > 1 else ''}")
    return "Every " + (" ".join(parts) if len(parts) > 1 else parts[0].removeprefix("1 "))


def fields_in_words(expression: str, *, either_day: bool) -> str | None:
    """Return a cron expression in English, or None if it cannot be described."""
    from cronsim import CronSim, CronSimError

    def explain(*fields: str) -> str:
        return CronSim(" ".join(fields), datetime(2000, 1, 1)).explain()

    second, minute, hour, day, month, weekday, *years = split_fields(expression.replace("?", "*"), (5, 6, 7))
    month, weekday = (re.sub("([a-z]{3})[a-z]+", r"\1", field) for field in (month, weekday))
    weekday = re.sub("l([0-7])", r"\1l", weekday).replace("-sun", "-7")
    clock = [minute, hour] if second == "0" else [second, minute, hour]
    try:
        if "*" in (day, weekday):
            words = explain(*clock, day, month, weekday)
        else:
            # cronsim has its own rule for joining the day fields, which is no SDK's.
            weekdays = explain("0", "0", "*", month if either_day else "*", weekday).removeprefix("At 00:00 ")
            words = (
                f"{explain(*clock, day, month, '*')}, {'and also' if either_day else 'but only'} {weekdays}"
            )
    except CronSimError:
        return None
    return words if years in ([], ["*"]) else f"{words}, in {years[0]}"
