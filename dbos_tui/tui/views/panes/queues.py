"""Pane 3: queues, their limits and how deep they are."""

from collections.abc import Iterable

from dbos_tui.api import Database
from dbos_tui.model.filters import quote
from dbos_tui.model.resources import Queue
from dbos_tui.model.workflow import INTERNAL_QUEUE
from dbos_tui.present.tables import QUEUE_COLUMNS, limits_in_words, owner_label
from dbos_tui.reads.declaration import Answer
from dbos_tui.reads.queues import QUEUES
from dbos_tui.tui import links
from dbos_tui.tui.kit.notes import Note
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import Selection
from dbos_tui.tui.views.panes.pane import ResourcePane

REFRESH_SECONDS = 4


class QueuesPane(ResourcePane[Queue]):
    ADVICE = "One appears when an application registers it or enqueues a workflow."

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Queues", QUEUE_COLUMNS, lambda queue: queue.name)
        self.poller.least_wait = REFRESH_SECONDS

    def ask(self, db: Database) -> Answer[Queue]:
        return db.read(QUEUES)

    def show_answer(self, answer: Answer[Queue]) -> None:
        self.session.learn("queue", (queue.name for queue in answer.rows))
        super().show_answer(answer)

    def open(self, row: Queue) -> None:
        self.session.go(links.Workflows(f"queue:{quote(row.name)}"))

    def describe(self, row: Queue) -> tuple[str, Iterable[Note]]:
        def listing(label: str, count: int, state: str) -> Note:
            show = links.Workflows(f"queue:{quote(row.name)} status:{state}")
            return Note(
                label, f"{count:,}{' or more' if row.counts_capped else ''}", open=show if count else None
            )

        limits, clock = row.limits, self.session.clock()
        notes = [Note("Limits", "Unknown: only workflow rows name this queue.")]
        if row.name == INTERNAL_QUEUE:
            notes = [Note("Limits", "None. DBOS puts forks, resumed and scheduled workflows here.")]
        if row.registered:
            paused = "Paused: nothing starts. p resumes it."
            notes = [
                Note("Owner", owner_label(row.app).text),
                Note("Limits", paused if row.paused else limits_in_words(limits)),
                Note(
                    "Order", "by priority, then oldest first" if limits.priority_enabled else "oldest first"
                ),
            ]
        notes += [listing("Enqueued", row.enqueued, "enqueued"), listing("Running", row.pending, "pending")]
        if row.oldest_enqueued_at is not None:
            notes.append(Note("Oldest wait", f"since {clock.full(row.oldest_enqueued_at)}"))
        return row.name, notes

    def selected(self) -> Selection:
        queue = self.table.row
        if queue is None:
            return Selection("queue", command=("queue list",))
        return Selection(
            "queue",
            queue.name,
            unsuited=frozenset({"pause" if queue.paused else "resume"}),
            command=("queue list",),
            facts=[("Queue", queue.name), *((note.label, note.text) for note in self.notes.notes)],
        )
