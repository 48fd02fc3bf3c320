"""Pane 3: the queues with their depth and throughput, and what is in the selected one."""

from collections.abc import Iterable

from dbos_tui.model.periods import filter_of, term_of
from dbos_tui.model.queue_health import QueueOutlook, QueueUse
from dbos_tui.present.queues import QUEUE_COLUMNS, QueueFact, queue_facts
from dbos_tui.reads.declaration import Answer
from dbos_tui.reads.queues.listing import QUEUES, queue_use
from dbos_tui.reads.timeline.model import ONLY_DEPLOYS, Detail, Subject
from dbos_tui.text.columns import Tone
from dbos_tui.tui import routes
from dbos_tui.tui.kit.notes import Paragraph
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import CursorSelection
from dbos_tui.tui.views.chart_panel import ChartRequest
from dbos_tui.tui.views.panes.resource_pane import ResourcePane
from dbos_tui.tui.views.panes.row_details import RowDetails

REFRESH_SECONDS = 4


class QueuesPane(ResourcePane[QueueOutlook]):
    READ, FILTER_KEY = QUEUES, "queue"
    HAS_CHART = True
    EMPTY_ADVICE = "One appears when an application registers it or enqueues a workflow."

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Queues", QUEUE_COLUMNS, lambda row: row.name)
        self.poller.min_interval = REFRESH_SECONDS
        self._use = RowDetails[Answer[QueueUse]](self, session, self.redraw, REFRESH_SECONDS)

    def scope_changed(self) -> None:
        self._use.forget()
        super().scope_changed()

    def describe(self, row: QueueOutlook) -> tuple[str, Iterable[Paragraph]]:
        use = self._use.at(row.name, lambda db: db.read(queue_use, row.name))
        facts = queue_facts(row, use.only if use else None, self.session.clock())
        paused = (
            [Paragraph("", "Paused: nothing starts. p resumes it.", Tone.WARN)] if row.queue.paused else []
        )
        return row.name, [*paused, *map(_note, facts), *self._use.caveats()]

    def chart_row(self, row: QueueOutlook) -> None:
        queue = row.queue
        subject = Subject(filter_of([term_of("queue", row.name)]), Detail.DEPTH, kinds=ONLY_DEPLOYS)
        depth = None if queue.counts_capped else queue.enqueued + queue.pending
        self.chart.show(ChartRequest(row.name, subject), depth)

    def selected(self) -> CursorSelection:
        if self.table.row is None:
            return CursorSelection("queue", command=("queue list",))
        queue = self.table.row.queue
        return CursorSelection(
            "queue",
            queue.name,
            hidden_verbs=frozenset({"pause" if queue.paused else "resume"}),
            command=("queue get", queue.name),
            facts=[("Queue", queue.name), *((note.label, note.text) for note in self.notes.notes)],
        )


def _note(fact: QueueFact) -> Paragraph:
    if fact.workflow_id is not None:
        return Paragraph(
            fact.label, fact.text, open=routes.ShowWorkflow(fact.workflow_id), key=fact.workflow_id
        )
    return Paragraph(
        fact.label,
        fact.text,
        open=routes.ListWorkflows(fact.filter) if fact.filter else None,
        key=fact.filter,
    )
