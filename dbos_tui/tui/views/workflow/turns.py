"""A table that shows a workflow as a conversation, and follows it while it runs."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from dbos_tui.api import Database
from dbos_tui.model.transcript import Transcript, Turn, TurnRole
from dbos_tui.model.workflow import Workflow
from dbos_tui.present.workflows.transcript import TurnLine, cells, shown_turns, totals, turn_lines
from dbos_tui.reads.declaration import Answer
from dbos_tui.text.columns import Column, Tone, Toned
from dbos_tui.text.wrapping import sentence, wrapped
from dbos_tui.tui import routes
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.wording import without_flags

FOLDED_LINES = 4
FINISHED_REFRESH_SECONDS = 30


class _Row(NamedTuple):
    place: str  # of its turn
    number: int
    cells: tuple[Toned, ...]
    turn: Turn | None = None


class TurnTable(RowTable[_Row]):
    BINDINGS = [key("space", "fold", "unfold", "Show all of a long turn, or fold it again", show=True)]

    def __init__(self, session: Session) -> None:
        super().__init__([Column("", lambda *_: "")], lambda row: f"{row.place} {row.number}", header=False)
        self.opened = self._open
        self._session = session
        self._poller = Poller(self, session, self.show_failure, repeat=self._read)
        self._workflow: Workflow | None = None
        self._answer: Answer[Transcript] | None = None
        self._unfolded: set[str] = set()
        self._drawn: dict[tuple[object, ...], list[TurnLine]] = {}

    def follow(self, workflow: Workflow) -> None:
        """Show this workflow's transcript, reading it again if the workflow has changed."""
        before, self._workflow = self._workflow, workflow
        if not before or before.id != workflow.id:
            self._answer, self._unfolded = None, set()
            self.clear("Loading…")
        if before != workflow or not (self.rows or self._poller.busy):
            self._read()

    def _read(self) -> None:
        if self._workflow:
            self._poller.start(partial(_transcript, self._workflow.id), self._take)

    def _take(self, answer: Answer[Transcript]) -> None:
        is_active, was_shown = answer.only.workflow.is_active, bool(self.rows)
        self._answer, self.empty = answer, "The transcript is empty so far."
        self._poller.min_interval = 0 if is_active else FINISHED_REFRESH_SECONDS
        self._lay_out(follows=is_active or was_shown)

    def _lay_out(self, *, follows: bool) -> None:
        """Wrap the turns into rows and show them. With `follows`, a cursor on the last row stays at the
        end.
        """
        if self._answer and self.room > 0:
            self.show(list(self._rows(self._answer)), at_end=follows and self.cursor >= len(self.rows) - 1)

    def _rows(self, answer: Answer[Transcript]) -> Iterator[_Row]:
        known, self._drawn = self._drawn, {}
        for at, turn in enumerate(shown_turns(answer.only.turns)):
            place = str(at)
            most = None if place in self._unfolded or turn.role is TurnRole.STREAM else FOLDED_LINES
            # Wrapping is slow, and a running workflow is read again and again.
            look = (
                at,
                most,
                self.room,
                turn.workflow_id,
                turn.role,
                turn.state,
                turn.inferred,
                turn.text,
                turn.call_id,
                turn.step,
            )
            lines = known.get(look) or turn_lines(turn, self.room, most, "Space unfolds it")
            self._drawn[look] = lines
            for number, line in enumerate(lines):
                yield _Row(place, number, cells(line, self.room), turn)
        footer = [Toned(totals(answer.only))] + [
            Toned(sentence(without_flags(note.text)), Tone.MUTED if note.footnote else Tone.WARN)
            for note in answer.notes
        ]
        texts = [Toned(line, tone) for text, tone in footer if text for line in wrapped(text, self.room)]
        for number, text in enumerate([Toned(""), *texts] if texts else []):
            yield _Row("end", number, (text,))

    def cells_of(self, row: _Row, clock: object) -> tuple[Toned, ...]:
        """Return the row's cells unchanged, since they are already wrapped to fit."""
        return row.cells

    def on_resize(self) -> None:
        self._lay_out(follows=bool(self.rows or (self._workflow and self._workflow.is_active)))

    def action_fold(self) -> None:
        if (row := self.row) and row.turn:
            self._unfolded ^= {row.place}
            self.go_to(self.cursor - row.number)
            self._lay_out(follows=False)

    def _open(self, row: _Row) -> None:
        if not (turn := row.turn):
            return
        step = turn.step
        if step and step.child_id:
            self._session.go(routes.ShowWorkflow(step.child_id))
        elif step and (stored := step.error or step.output):
            title = f"step {step.function_id}, {step.name}, of {turn.workflow_id}"
            self._session.go(routes.ShowValue(title, stored, f"{turn.workflow_id}.step-{step.function_id}"))
        else:
            self._session.go(
                routes.ShowWorkflow(turn.workflow_id, "Data" if turn.role is TurnRole.STREAM else "Input")
            )


def _transcript(workflow_id: str, db: Database) -> Answer[Transcript]:
    from dbos_tui.reads.agents.transcript import transcript

    return db.read(transcript, workflow_id)
