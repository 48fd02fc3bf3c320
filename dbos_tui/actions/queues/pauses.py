"""How a queue is paused, and how its earlier limits are found in the action log.

A pause is a rate limit of 0, which every SDK obeys. A concurrency of 0 would stop Java's listener for
good, and Java reads the queues of every application. A queue with a concurrency of 0 still counts as
paused.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dbos_tui.actions.queues.limits import CONCURRENCY, RATE, LimitOption
from dbos_tui.db.sql import Row
from dbos_tui.model.results import Outcome
from dbos_tui.reads.action_log import LogEntry, entries_about

MOST, PERIOD = RATE.columns
# A rate limit needs a period. Nobody would choose this one, so it shows that the queue had no rate limit.
PLACEHOLDER_PERIOD = 1.001

# Keys of a log entry, beside `before` and `after`.
ZEROED = "zeroed"  # the option that `queue set` was asked to make 0
RESUMES_AT = "resumes_at"  # a rate limit that was set during the pause
PREVIOUS_UPDATE = "previous_updated_at"  # the row's updated_at before the change


@dataclass(frozen=True)
class Pause:
    """A pause in the action log, with the values that resuming restores."""

    entry: LogEntry
    restores: Mapping[str, Any]  # by column

    @property
    def ended_by(self) -> str:
        """Return the option of `queue set` that ends this pause. After `queue pause`, that is
        --concurrency.
        """
        usual = CONCURRENCY if self.entry.action == "queue pause" else RATE
        return str(self.entry.logged.get(ZEROED, usual.option))


def pause_values(queue: Row) -> dict[str, Any]:
    """Return the column values that pause this queue."""
    return {MOST: 0} if None not in (queue[MOST], queue[PERIOD]) else {MOST: 0, PERIOD: PLACEHOLDER_PERIOD}


def had_no_rate_limit(queue: Row) -> bool:
    """Return whether the paused queue's row shows that it had no rate limit before the pause."""
    return bool(queue[PERIOD] == PLACEHOLDER_PERIOD)


def logged_pause(queue: Row, limit: LimitOption) -> Pause | None:
    """Return the pause in the action log that set this queue limit to 0, or None if none can be trusted.

    Once someone else has written the row, it may have been given a newer limit and paused again.
    """
    count, later = limit.columns[0], None
    expected_update, is_ours_alone = queue["updated_at"], True
    for entry in _changes_to(queue):
        is_ours_alone &= expected_update in (None, entry.logged.get("updated_at"))
        expected_update = entry.logged.get(PREVIOUS_UPDATE)
        match entry.logged:
            case {"resumes_at": dict(rate)} if count in rate:
                later = later or rate
            case {"after": dict(after), "before": dict(before)} if count in after:
                restores = {c: value for c, value in (later or before).items() if c in limit.columns}
                are_numbers = all(isinstance(value, int | float | None) for value in restores.values())
                if after[count] != 0 or count not in restores or not are_numbers:
                    return None
                if restores[count] is None:
                    restores = dict.fromkeys(limit.columns)
                row_agrees = limit is RATE and restores[count] is None and had_no_rate_limit(queue)
                return Pause(entry, restores) if is_ours_alone or row_agrees else None
    return None


def _changes_to(queue: Row) -> list[LogEntry]:
    """Return the action log's completed changes to this queue, newest first.

    Copies of a database share queue IDs, so if an entry wrote the row as it is now, the list has only
    that entry and the earlier ones of the same database.
    """
    entries = [
        entry
        for entry in entries_about("queue")
        if entry.logged.get("queue_id") == queue["queue_id"]
        and any(result.outcome is Outcome.DONE for result in entry.results)
    ]
    stamps = [entry.logged.get("updated_at") for entry in entries]
    if queue["updated_at"] not in stamps:
        return entries
    last = entries[stamps.index(queue["updated_at"])]
    return [entry for entry in entries[entries.index(last) :] if entry.database == last.database]
