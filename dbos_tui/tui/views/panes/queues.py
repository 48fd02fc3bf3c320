"""Pane 3: the queues with their depth and throughput, and what is in the selected one."""

from collections.abc import Iterable

from dbos_tui.model.queue_health import QueueOutlook, QueueUse
from dbos_tui.present.queues import QUEUE_COLUMNS, Fact, queue_facts
from dbos_tui.reads.declaration import Answer
from dbos_tui.reads.queues.listing import QUEUES, queue_use
from dbos_tui.text.columns import Tone
from dbos_tui.tui import links
from dbos_tui.tui.kit.notes import Note
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import Selection
from dbos_tui.tui.views.panes.pane import ResourcePane
from dbos_tui.tui.views.panes.row_details import CloserLook

REFRESH_SECONDS = 4


class QueuesPane(ResourcePane[QueueOutlook]):
    READ, FILTER_KEY = QUEUES, "queue"
    ADVICE = "One appears when an application registers it or enqueues a workflow."

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Queues", QUEUE_COLUMNS, lambda row: row.name)
        self.poller.least_wait = REFRESH_SECONDS
        self._use = CloserLook[Answer[QueueUse]](self, session, self.redraw, REFRESH_SECONDS)

    def scope_changed(self) -> None:
        self._use.forget()
        super().scope_changed()

    def describe(self, row: QueueOutlook) -> tuple[str, Iterable[Note]]:
        use = self._use.at(row.name, lambda db: db.read(queue_use, row.name))
        facts = queue_facts(row, use.only if use else None, self.session.clock())
        paused = [Note("", "Paused: nothing starts. p resumes it.", Tone.WARN)] if row.queue.paused else []
        return row.name, [*paused, *map(_note, facts), *self._use.caveats()]

    def selected(self) -> Selection:
        if self.table.row is None:
            return Selection("queue", command=("queue list",))
        queue = self.table.row.queue
        return Selection(
            "queue",
            queue.name,
            unsuited=frozenset({"pause" if queue.paused else "resume"}),
            command=("queue get", queue.name),
            facts=[("Queue", queue.name), *((note.label, note.text) for note in self.notes.notes)],
        )


def _note(fact: Fact) -> Note:
    if fact.workflow_id is not None:
        return Note(fact.label, fact.text, open=links.Workflow(fact.workflow_id), key=fact.workflow_id)
    return Note(
        fact.label, fact.text, open=links.Workflows(fact.filter) if fact.filter else None, key=fact.filter
    )
