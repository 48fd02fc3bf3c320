"""Two workflows side by side, with the difference in the selected row beneath."""

from datetime import tzinfo
from functools import partial

from dbos_tui.api import Database
from dbos_tui.model.errors import InspectorError, Refused
from dbos_tui.reads.declaration import Answer
from dbos_tui.reads.diff.model import WorkflowDiff
from dbos_tui.reads.diff.present import DiffRow, diff_rows, diff_sentence, value_diff
from dbos_tui.reads.diff.read import DIFF
from dbos_tui.reads.workflows.detail_pages import detail_and_first_steps
from dbos_tui.text.columns import GAP, Clock, Column, Tone, Toned
from dbos_tui.text.safe import safe, width_of
from dbos_tui.tui.kit.field import StatusText
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.notes import Notes, Paragraph
from dbos_tui.tui.kit.panel import Panel
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import CursorSelection, HasSelection
from dbos_tui.tui.views.findings import notes_text
from dbos_tui.tui.views.screen import HOW_TO_COMPARE, FullScreen

DEBOUNCE_SECONDS = 0.05


class DiffScreen(FullScreen, HasSelection):
    crumb = "Diff"
    BINDINGS = [
        key("n", "next_difference(1)", "next difference", "Go to the next difference", show=True),
        key("N", "next_difference(-1)", "previous difference", "Go to the previous difference"),
    ]

    def __init__(self, session: Session, left_id: str, right_id: str | None) -> None:
        """Build the screen. With no `right_id`, the left workflow is compared with its latest fork."""
        self.table: RowTable[DiffRow] = RowTable((), lambda row: f"{row.is_step} {row.label}", header=False)
        self.values = Notes()
        self._ids = left_id, right_id
        self._diff: WorkflowDiff | None = None
        self._zone = session.preferences.zone
        self._sentence = StatusText()
        self._values_panel = Panel(self.values, id="notes")
        self._panel = panel = Panel(self.table, id="listing")
        super().__init__(session, self._sentence, panel, self._values_panel, focus=self.table)
        self._poller = Poller(self, session, self._fail, repeat=self._read)
        self._comparing = Poller(self, session, self.values.show_failure, retries=True, urgent=True)
        self.table.moved, self.table.needs = self._compare_values, panel.fit

    def on_mount(self) -> None:
        self._read()

    def on_resize(self) -> None:
        labels = min(
            self.size.width // 3, max((width_of(safe(row.label)) for row in self.table.rows), default=1)
        )
        side = max((self.size.width - 6 - labels - 3 * GAP) // 2, 4)
        self.table.set_columns(
            (
                Column("", _marker),
                Column("", lambda row, _: row.label.ljust(labels), least=labels, most=labels),
                Column("", lambda row, _: _side(row, row.left.ljust(side)), least=side, most=side),
                Column("", lambda row, _: _side(row, row.right), most=side),
            )
        )

    def selected(self) -> CursorSelection | None:
        if not self._diff:
            return None
        ids = self._diff.left.workflow.id, self._diff.right.workflow.id
        facts = (("Compared", " and ".join(ids)), ("Result", diff_sentence(self._diff)))
        return CursorSelection("", command=("workflow diff", *ids), facts=facts)

    def _read(self) -> None:
        known = self._diff
        settled = known and not (known.left.workflow.is_active or known.right.workflow.is_active)
        if not settled or self._zone != self.session.preferences.zone:
            self._zone = self.session.preferences.zone
            self._poller.start(partial(_diff, *self._ids, self._zone), self._show)

    def redraw(self) -> None:
        super().redraw()
        if self._zone != self.session.preferences.zone:
            self._read()

    def _show(self, found: tuple[Answer[WorkflowDiff], list[DiffRow]]) -> None:
        first_time, (answer, rows) = self._diff is None, found
        self._diff = answer.only
        self._ids = self._diff.left.workflow.id, self._diff.right.workflow.id
        self._panel.set_title("", " and ".join(self._ids))
        self._sentence.say(f"{diff_sentence(self._diff)} {notes_text(answer.notes)}".rstrip())
        self.table.show(rows)
        self.on_resize()
        if first_time:
            self.table.go_to(
                max(range(len(rows)), key=lambda at: (rows[at].first_divergence, rows[at].differs))
            )
        self._compare_values()

    def _fail(self, error: InspectorError) -> None:
        if isinstance(error, Refused):
            self.table.clear(str(error))
        else:
            self.table.show_failure(error)

    def _compare_values(self) -> None:
        if row := self.table.row:
            self._values_panel.set_title("", row.label)
            self._comparing.start(lambda _: value_diff(row), self._show_values, delay=DEBOUNCE_SECONDS)

    def _show_values(self, lines: list[Toned]) -> None:
        self.values.show_notes(Paragraph("", text, tone) for text, tone in lines)

    def action_next_difference(self, direction: int) -> None:
        self.table.go_to_next(lambda row: row.differs, direction)


def _diff(
    left_id: str, right_id: str | None, zone: tzinfo | None, db: Database
) -> tuple[Answer[WorkflowDiff], list[DiffRow]]:
    """Read the diff of two workflows and its table rows. With no `right_id`, use the left one's latest
    fork.
    """
    if right_id is None:
        forks = db.read(detail_and_first_steps, left_id)[0].forks
        if not forks:
            raise Refused(f"{left_id} has no fork. {HOW_TO_COMPARE}")
        right_id = forks[-1].id
    answer = db.read(DIFF, left_id, right_id)
    return answer, diff_rows(answer.only, zone)


def _marker(row: DiffRow, _: Clock) -> Toned:
    return Toned("▶", Tone.BAD) if row.first_divergence else Toned("≠" if row.differs else " ", Tone.WARN)


def _side(row: DiffRow, text: str) -> Toned:
    return Toned(text, Tone.PLAIN if row.differs or row.label == "ID" else Tone.MUTED)
