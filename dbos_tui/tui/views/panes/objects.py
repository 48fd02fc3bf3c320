"""Pane 7: durable objects, with the state and the newest calls of the selected one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from dbos_tui import payloads
from dbos_tui.api import Database
from dbos_tui.model.objects import DurableObject, ObjectDetail
from dbos_tui.present.payloads.rendering import one_line
from dbos_tui.present.tables import status_label
from dbos_tui.reads.declaration import Answer
from dbos_tui.reads.objects.present import OBJECT_COLUMNS, call_text, calls_filter
from dbos_tui.reads.objects.read import OBJECTS, object_detail
from dbos_tui.text.columns import Tone
from dbos_tui.tui import routes
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.notes import Paragraph
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import CursorSelection
from dbos_tui.tui.views.panes.resource_pane import ResourcePane
from dbos_tui.tui.views.panes.row_details import RowDetails

MOST_OBJECTS = 200
MOST_KEYS = 100
VALUE_CELLS = 200
REFRESH_SECONDS = 5


@dataclass
class _DecodedObject(Answer[ObjectDetail]):
    values: list[str] = field(default_factory=list)  # one line for each key of the state


class ObjectsPane(ResourcePane[DurableObject]):
    BINDINGS = [key("slash", "find", "find", "Show only the objects of one name, or one NAME/ID", show=True)]
    EMPTY_ADVICE = "Press / to look for another, or a for another application."

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Objects", OBJECT_COLUMNS, lambda row: repr(row.key))
        self.poller.min_interval = REFRESH_SECONDS
        self._address: str | None = None
        self._details = RowDetails[_DecodedObject](self, session, self.redraw, REFRESH_SECONDS)

    def ask(self, db: Database) -> Answer[DurableObject]:
        return db.read(OBJECTS, self._address, MOST_OBJECTS)

    def seek(self, row_key: str) -> None:
        """Show only the durable objects with this `NAME` or `NAME/ID`, or all if it is empty."""
        self._address = row_key or None
        self.table.clear("Loading…")
        self.redraw()
        if self.is_mounted:
            self.load()

    def go_back(self) -> bool:
        if super().go_back():
            return True
        if self._address is None:
            return False
        self.seek("")
        return True

    def redraw(self) -> None:
        super().redraw()
        self.panel.set_title("Objects", self._address or "")
        if self.table.row is None:
            self._details.forget()

    def open(self, row: DurableObject) -> None:
        self.session.go(routes.ListWorkflows(calls_filter(row)))

    def describe(self, row: DurableObject) -> tuple[str, Iterable[Paragraph]]:
        found = self._details.at(row.key, partial(_read, row))
        loading = [] if self._details.failure else [Paragraph("", "Loading…", Tone.MUTED)]
        return row.key.address, [*(self._notes(found) if found else loading), *self._details.caveats()]

    def _notes(self, found: _DecodedObject) -> Iterator[Paragraph]:
        detail, clock = found.only, self.session.clock()
        address = detail.summary.key.address
        if not detail.state and detail.summary.state_keys is not None:
            yield Paragraph("State", "None is stored.", Tone.MUTED)
        for index, (item, line) in enumerate(zip(detail.state, found.values, strict=True)):
            show = routes.ShowValue(f"{item.key} of {address}", item.value, f"{address}.{item.key}")
            yield Paragraph("" if index else "State", f"{item.key} = {line}", open=show, key=f"={item.key}")
        widest = max((len(status_label(call.true_status).text) for call in detail.calls), default=0)
        for index, call in enumerate(detail.calls):
            label, tone = status_label(call.true_status)
            label = label.ljust(widest)
            text, show_call = f"{label}  {call_text(call, clock)}", routes.ShowWorkflow(call.id)
            yield Paragraph("" if index else "Calls", text, tone, show_call, call.id)
        if "calls" in detail.capped:
            yield Paragraph("", "All calls", Tone.BUSY, routes.ListWorkflows(calls_filter(detail.summary)))

    def selected(self) -> CursorSelection:
        if (row := self.table.row) is None:
            return CursorSelection("", command=("object list",))
        facts = [("Object", row.key.address), ("Application", row.key.app)]
        return CursorSelection("", row.key.address, command=("object get", row.key.address), facts=facts)

    def action_find(self) -> None:
        self.session.go(routes.AskText("Objects: type NAME or NAME/ID", lambda text: self.seek(text.strip())))


def _read(row: DurableObject, db: Database) -> _DecodedObject:
    answer = db.read(object_detail, row, MOST_KEYS)
    values = [one_line(payloads.decode(item.value), VALUE_CELLS) for item in answer.only.state]
    return _DecodedObject(answer.rows, answer.notes, values=values)
