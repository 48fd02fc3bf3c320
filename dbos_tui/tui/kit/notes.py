"""A scrolling list of labelled paragraphs, some of which open another view."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from dbos_tui.text.columns import GAP, Clock, Column, Tone, Toned
from dbos_tui.text.safe import clip, width_of
from dbos_tui.text.wrapping import wrapped
from dbos_tui.tui.kit.shell import Route, shell_of
from dbos_tui.tui.kit.table import RowTable

WIDEST_LABEL = 20


@dataclass(frozen=True, slots=True)
class Paragraph:
    """A labelled paragraph. Enter on it follows the route in `open`, if there is one."""

    label: str = ""
    text: str = ""
    tone: Tone = Tone.PLAIN
    open: Route | None = None
    key: str | None = None  # keeps the cursor on a note whose place can change
    wide: bool = False  # starts where the labels do


class NoteLine(NamedTuple):
    """One screen line of a wrapped paragraph."""

    key: str
    note: Paragraph
    label: str
    text: str


_COLUMNS: tuple[Column[NoteLine], ...] = (
    Column("", lambda line, _: Toned(line.label, Tone.MUTED), most=WIDEST_LABEL),
    Column("", lambda line, _: Toned(line.text, line.note.tone), least=1, most=1_000),
)


class Notes(RowTable[NoteLine]):
    """A table that shows labelled paragraphs, wrapped to its width."""

    def __init__(self, *, empty: str = "") -> None:
        super().__init__(_COLUMNS, lambda line: line.key, empty=empty, header=False)
        self.notes: list[Paragraph] = []
        self.opened = lambda line: shell_of(self).go(line.note.open) if line.note.open else None
        self.moved = self.refresh_bindings

    @property
    def shows_cursor(self) -> bool:
        return self.has_focus

    def show_notes(self, notes: Iterable[Paragraph]) -> None:
        notes = list(notes)
        changed, self.notes = notes != self.notes or not self.rows, notes
        if changed:
            self._wrap()

    def _wrap(self) -> None:
        labels = max((width_of(clip(note.label, WIDEST_LABEL)) for note in self.notes), default=0)
        whole = self.room if self.size.width else 80
        width = whole - (labels + GAP if labels else 0)
        lines = []
        for index, note in enumerate(self.notes):
            texts = wrapped(note.text, (whole if note.wide else width) - 2 * bool(note.open))
            if note.open:
                texts[-1] += " ›"
            lines += [
                NoteLine(f"{note.key or index} {part}", note, "" if part else note.label, text)
                for part, text in enumerate(texts)
            ]
        self._natural = [labels, width]
        self.show(lines)

    def cells_of(self, row: NoteLine, clock: Clock) -> tuple[Toned, ...]:
        return (Toned(row.text, row.note.tone),) if row.note.wide else super().cells_of(row, clock)

    def on_resize(self) -> None:
        self._wrap()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "open" or bool(self.row and self.row.note.open)
