"""A cancel does not wake a sleeping run. If it is resumed meanwhile, both runs wake and take the next step.

A wait for a message or a child is safe: its end is recorded, and only one of the two can record it.
"""

from collections.abc import Sequence
from math import ceil

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.progress import select_tails, these
from dbos_tui.diagnosis.progress import open_wait
from dbos_tui.model.situation import Wait
from dbos_tui.model.times import SECOND
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.facts import progress_from_rows

_NOTICES_WITHIN = 2 * SECOND  # the time that a run gets, on waking, to find that it was cancelled


def asleep_until(db: Connection, workflows: Sequence[Workflow]) -> dict[str, int]:
    """By ID, for those that may still be in a sleep: the whole second by which that run will have stopped."""
    found, then = {}, db.now() - _NOTICES_WITHIN
    for ids in in_batches([each.id for each in workflows]):
        for each, own in progress_from_rows(db.batch(tails=select_tails(db, these(ids))), ids, then).items():
            if open_wait(own, then) is Wait.SLEEP:
                found[each] = ceil(((own.wait_until or 0) + _NOTICES_WITHIN) / SECOND) * SECOND
    return found
