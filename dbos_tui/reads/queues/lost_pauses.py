"""Queues that this machine paused, and that run again without having been resumed from here.

An application overwrites a queue's limits when it registers the queue, and the row keeps no trace of a pause.
"""

from collections.abc import Iterable

from dbos_tui.db.queries.queues.listing import queue_from_row, select_queues
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.sql import Row
from dbos_tui.model.notes import Note, unavailable
from dbos_tui.model.queue_health import LostPause
from dbos_tui.model.results import Outcome
from dbos_tui.model.target import Target
from dbos_tui.reads.action_log import LogEntry, LogUnusable, entries_about
from dbos_tui.reads.inspector import Inspector


def read_lost_pauses(inspector: Inspector, notes: list[Note]) -> list[LostPause]:
    """Return the queues in scope that this machine paused but that are running again.

    The database is read only if the action log holds a pause that was not resumed.
    """
    db = inspector.db
    try:
        if not _unresumed_pauses(inspector.target):
            return []
        select = select_queues(db, in_scope(db.schema, inspector.scope, "queues", "q"))
        return lost_pauses(inspector.target, db.batch(queues=select)["queues"])
    except LogUnusable as error:
        notes.append(unavailable(f"not checked for lost pauses: {error}"))
        return []


def lost_pauses(database: Target, queues: Iterable[Row]) -> list[LostPause]:
    """Return a lost pause for each of these rows that is running though the log has it paused."""
    pauses = _unresumed_pauses(database)
    return [
        LostPause(row["name"], pause.time, pause.user, int(row["updated_at"]))
        for row in queues
        if (pause := pauses.get(row["queue_id"])) and not queue_from_row(row).paused
    ]


def _unresumed_pauses(database: Target) -> dict[str, LogEntry]:
    """Return, by queue ID, the logged pauses that no later entry ended."""
    pauses: dict[str, LogEntry] = {}
    for entry in reversed(entries_about("queue")):
        if not entry.is_about(database) or all(each.outcome is not Outcome.DONE for each in entry.results):
            continue
        queue_id = str(entry.logged.get("queue_id"))
        if _zeroed_by(entry):
            pauses[queue_id] = entry
        elif (pause := pauses.get(queue_id)) and (
            entry.action == "queue resume" or _zeroed_by(pause) & _written_by(entry).keys()
        ):
            del pauses[queue_id]
    return pauses


def _written_by(entry: LogEntry) -> dict[str, object]:
    after = entry.logged.get("after")
    return after if isinstance(after, dict) else {}


def _zeroed_by(entry: LogEntry) -> set[str]:
    """Return the columns that a logged action set to 0 to pause a queue. Older logs use the concurrency."""
    return {column for column in ("rate_limit_max", "concurrency") if _written_by(entry).get(column) == 0}
