"""The workflow IDs of a schedule's runs. A tick spelled two ways would run twice."""

import re
from datetime import UTC, datetime

from dbos_tui.sdk.cron_zones import epoch_ms, load_zone, local_time

_TIME = re.compile(
    r"([0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,9})?)?(?:Z|[+-][0-9:]{5,8}))"
    r"(?:\[[\w/+:-]+\])?"  # Java's backfill adds the zone's name
)


def tick_id(
    schedule_name: str, ms: int, language: str | None, zone: str | None, process_zone: str | None = None
) -> str:
    """As that SDK spells a live tick; an unknown language gets Python's spelling.

    `zone` is the schedule's. Go writes the offset of its process's zone whatever the schedule's is,
    and Java does when the schedule has none; UTC stands in for an unknown `process_zone`.
    """
    spelled_in = {"TypeScript": None, "Go": process_zone, "Java": zone or process_zone}.get(
        language or "", zone
    )
    moment = local_time(ms, load_zone(spelled_in))
    if language == "TypeScript":
        time = _zulu(moment, "milliseconds")
    elif language == "Java":
        time = _zulu(moment, "seconds" if moment.second else "minutes")
    elif language in ("Go", "Rust"):
        time = _zulu(moment, "seconds")
    else:
        time = moment.isoformat()
    return f"sched-{schedule_name}-{time}"


def trigger_id(schedule_name: str, now_ms: int, language: str | None) -> str:
    moment = local_time(now_ms, UTC)
    if language == "TypeScript":
        time = _zulu(moment, "milliseconds")
    elif language == "Java":
        time = _zulu(moment, "milliseconds" if moment.microsecond else "seconds")
    elif language in ("Go", "Rust"):
        time = re.sub(r"\.?0*Z", "Z", _zulu(moment, "milliseconds"))
    else:
        time = moment.isoformat()
    return f"sched-{schedule_name}-trigger-{time}"


def instant_of(schedule_name: str, workflow_id: str) -> int | None:
    """The tick that this ID stands for, in any SDK's spelling."""
    moment = _time_after(f"sched-{schedule_name}-", workflow_id)
    # A fraction can mark a trigger of "x", seen from a schedule named "x-trigger".
    if moment is None or (moment.microsecond and schedule_name.endswith("-trigger")):
        return None
    # Ticks fall on whole seconds, but TypeScript 4 copies the fraction of a backfill's start into them.
    return epoch_ms(moment.replace(microsecond=0))


def time_of_run(schedule_name: str, workflow_id: str) -> int | None:
    """The time in the ID of a tick or of a trigger. None for their children, whose IDs start the same."""
    triggered = _time_after(f"sched-{schedule_name}-trigger-", workflow_id)
    return epoch_ms(triggered) if triggered else instant_of(schedule_name, workflow_id)


def _zulu(moment: datetime, precision: str) -> str:
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")


def _time_after(prefix: str, workflow_id: str) -> datetime | None:
    match = _TIME.fullmatch(workflow_id, len(prefix)) if workflow_id.startswith(prefix) else None
    try:
        return datetime.fromisoformat(match[1]) if match else None
    except ValueError:
        return None
