"""The workflow IDs of a schedule's runs. A tick spelled two ways would run twice."""

import re
from datetime import UTC, datetime

from dbos_tui.sdk.cron.zones import epoch_ms, load_zone, local_time
from dbos_tui.sdk.languages import SDKS, sdk_named

_TIME = re.compile(
    r"([0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,9})?)?(?:Z|[+-][0-9:]{5,8}))"
    r"(?:\[[\w/+:-]+\])?"  # Java's backfill adds the zone's name
)
_RUN = re.compile(r"sched-(.+?)(?:-trigger)?-[0-9]{4}-[0-9]{2}-[0-9]{2}T.*", re.DOTALL)


def tick_id(
    schedule_name: str, ms: int, language: str | None, zone: str | None, process_zone: str | None = None
) -> str:
    """Return the workflow ID that this SDK gives a schedule's run at a tick.

    `zone` is the schedule's. UTC is used for a process whose zone is unknown.
    """
    rules = (sdk_named(language) or SDKS[0]).run_ids
    return f"sched-{schedule_name}-{rules.tick(local_time(ms, load_zone(rules.zone(zone, process_zone))))}"


def trigger_id(schedule_name: str, now_ms: int, language: str | None) -> str:
    """Return the workflow ID that this SDK gives a run of the schedule that is triggered by hand."""
    rules = (sdk_named(language) or SDKS[0]).run_ids
    return f"sched-{schedule_name}-trigger-{rules.trigger(local_time(now_ms, UTC))}"


def instant_of(schedule_name: str, workflow_id: str) -> int | None:
    """Return the tick time in a scheduled run's ID, in any SDK's spelling. None for any other ID."""
    moment = _time_after(f"sched-{schedule_name}-", workflow_id)
    # A fraction can mark a trigger of "x", seen from a schedule named "x-trigger".
    if moment is None or (moment.microsecond and schedule_name.endswith("-trigger")):
        return None
    # Ticks fall on whole seconds, but TypeScript 4 copies the fraction of a backfill's start into them.
    return epoch_ms(moment.replace(microsecond=0))


def schedule_of(workflow_id: str) -> str | None:
    """Return the name of the schedule in the ID of a scheduled run, or of such a run's child."""
    return match[1] if (match := _RUN.fullmatch(workflow_id)) else None


def time_of_run(schedule_name: str, workflow_id: str) -> int | None:
    """Return the time in the ID of a tick or a trigger. None for their children, whose IDs start the same."""
    triggered = _time_after(f"sched-{schedule_name}-trigger-", workflow_id)
    return epoch_ms(triggered) if triggered else instant_of(schedule_name, workflow_id)


def _time_after(prefix: str, workflow_id: str) -> datetime | None:
    match = _TIME.fullmatch(workflow_id, len(prefix)) if workflow_id.startswith(prefix) else None
    try:
        return datetime.fromisoformat(match[1]) if match else None
    except ValueError:
        return None
