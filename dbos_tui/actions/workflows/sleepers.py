"""A cancel does not wake a sleeping run. If it is resumed meanwhile, both runs wake and take the next step.

A wait for a message or a child differs: its end is recorded, and only one of two waiting runs can do that.
"""

from collections.abc import Sequence
from math import ceil

from dbos_tui.db.connection import Connection
from dbos_tui.diagnosis.progress import open_wait
from dbos_tui.model.situation import Wait
from dbos_tui.model.times import SECOND
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.facts import read_waits

_NOTICES_WITHIN = 2 * SECOND  # the time that a run gets, on waking, to find that it was cancelled


def asleep_until(db: Connection, workflows: Sequence[Workflow]) -> dict[str, int]:
    """By ID, for those that may still be in a sleep: the whole second by which that run will have stopped."""
    then = db.now() - _NOTICES_WITHIN
    return {
        each: ceil(((own.wait_until or 0) + _NOTICES_WITHIN) / SECOND) * SECOND
        for each, own in read_waits(db, [workflow.id for workflow in workflows], then)
        if open_wait(own, then) is Wait.SLEEP
    }
