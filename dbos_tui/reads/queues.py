"""Queues with their depths, counted within the scope."""

from dbos_tui.db.queries.queues import read_queues
from dbos_tui.model.resources import Queue
from dbos_tui.reads.session import Inspector


def queues(inspector: Inspector) -> list[Queue]:
    return read_queues(inspector.db, inspector.scope)


def why_queues_are_partial(inspector: Inspector) -> str | None:
    reason = inspector.db.schema.lacks("queues")
    return reason and f"{reason}, so queues are known only from workflow rows"
