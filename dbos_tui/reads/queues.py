"""Queues with their depths, counted within the scope."""

from dbos_tui.db.queries.queues import read_queues
from dbos_tui.model.notes import unavailable
from dbos_tui.model.resources import Queue
from dbos_tui.present.documents import queue_json
from dbos_tui.present.tables import QUEUE_COLUMNS
from dbos_tui.reads.declaration import Answer, Read, Table
from dbos_tui.reads.session import Inspector


def queues(inspector: Inspector) -> list[Queue]:
    return read_queues(inspector.db, inspector.scope)


def why_queues_are_partial(inspector: Inspector) -> str | None:
    reason = inspector.db.schema.lacks("queues")
    return reason and f"{reason}, so queues are known only from workflow rows"


def _answer(inspector: Inspector) -> Answer[Queue]:
    partial = why_queues_are_partial(inspector)
    return Answer(queues(inspector), [unavailable(partial)] if partial else [], "there are no queues")


QUEUES = Read(
    ("queue", "list"),
    "list queues with their limits and depths",
    _answer,
    Table(QUEUE_COLUMNS, queue_json),
    lists=True,
)
