"""The tab of events, messages and streams."""

from textual.widget import Widget

from dbos_tui.model.workflow import WorkflowDetail
from dbos_tui.present.workflows.events_and_messages import EventRow
from dbos_tui.text.columns import Column, Tone, Toned
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui import routes
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.views.workflow.tabs.tab import Tab, TabContext

_SECTIONS = {"events", "messages", "streams", "stream_values", "object_state"}
_COLUMNS: tuple[Column[tuple[EventRow, str]], ...] = (
    Column("", lambda row, _: Toned(row[0].kind, Tone.MUTED)),
    Column("", lambda row, _: row[0].name, least=8, most=32),
    Column("", lambda row, _: Toned(row[0].state, Tone.WARN if row[0].state == "unread" else Tone.MUTED)),
    Column("", lambda row, _: row[1], least=4, most=200),
)


class DataTab(Tab):
    name = "Data"

    def make_body(self) -> Widget:
        self._table = RowTable(_COLUMNS, lambda row: row[0].id, empty="", header=False)
        self._table.opened = self._open
        return self._table

    def label(self, shown: TabContext) -> str | None:
        return self.name if shown.inspection.published or _denials(shown.inspection.detail) else None

    def show(self, shown: TabContext) -> None:
        detail = shown.inspection.detail
        self._workflow_id = detail.workflow.id
        self._table.show(shown.inspection.published)
        capped = ["only the first rows show; y copies the command that lists more"] * bool(
            detail.capped & _SECTIONS
        )
        self._table.show_notice(" ".join(map(sentence, _denials(detail) + capped)))

    def _open(self, row: tuple[EventRow, str]) -> None:
        item = row[0]
        if item.value:
            self.session.go(
                routes.ShowValue(f"{item.kind} {item.name}", item.value, f"{self._workflow_id}.{item.kind}")
            )


def _denials(detail: WorkflowDetail) -> list[str]:
    """Return a reason for each of this tab's tables that the database role may not read.

    A table that an old schema lacks is not reported, since it hides nothing.
    """
    return [why for part, why in detail.unavailable.items() if part in detail.denied and part in _SECTIONS]
