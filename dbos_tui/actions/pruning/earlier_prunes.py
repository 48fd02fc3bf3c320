"""Finds earlier prunes in this machine's action log. The database itself keeps no trace of one."""

from dbos_tui.model.results import Outcome
from dbos_tui.model.target import Target
from dbos_tui.model.times import parse_instant
from dbos_tui.reads.action_log import read_log

PRUNE_NAME = "prune"
ENDED_BEFORE = "ended_before"


def pruned_until(target: Target, owner: str | None) -> int | None:
    """Return the time before which this owner's workflows may have been pruned, or None if never.

    A prune that was killed counts too.
    """
    times = (
        parse_instant(str(entry.logged.get(ENDED_BEFORE)))
        for entry in read_log()
        if entry.action == PRUNE_NAME
        and entry.is_about(target)
        and any(result.outcome is not Outcome.SKIPPED for result in entry.results)
        and (owner is None or not isinstance(apps := entry.logged.get("apps"), list) or owner in apps)
    )
    return max(filter(None, times), default=None)
