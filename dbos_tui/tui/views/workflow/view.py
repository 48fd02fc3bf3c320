"""A widget that shows one workflow's verdict, steps and details, under the list or on the whole screen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Static

from dbos_tui.api import Database
from dbos_tui.model.diagnosis import Verdict
from dbos_tui.model.errors import InspectorError, NotFound, Unreachable
from dbos_tui.model.workflow import Workflow
from dbos_tui.present.tables import status_glyph, status_label, took_label
from dbos_tui.present.workflows.steps import StepLine
from dbos_tui.reads.declaration import Answer
from dbos_tui.reads.workflows.detail import unreadable_notes
from dbos_tui.text.columns import Tone, Toned
from dbos_tui.text.safe import clip
from dbos_tui.text.wrapping import sentence, wrapped
from dbos_tui.tui import routes
from dbos_tui.tui.kit.bar import Piece
from dbos_tui.tui.kit.field import StatusText
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.panel import Panel
from dbos_tui.tui.kit.themes import theme_styles
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import CursorSelection, HasSelection, SummaryFacts, select_workflow
from dbos_tui.tui.views.findings import notes_text
from dbos_tui.tui.views.wording import without_flags
from dbos_tui.tui.views.workflow.details import Details
from dbos_tui.tui.views.workflow.inspection import LoadedWorkflow
from dbos_tui.tui.views.workflow.steps import StepTable

if TYPE_CHECKING:
    from dbos_tui.tui.views.workflow.replaying import WorkflowReplay  # imported only by a replay

DEBOUNCE_SECONDS = 0.06
FINISHED_REFRESH_SECONDS = 10
VERDICT_REFRESH_SECONDS = 10
VERDICT_CELLS = 600
VERDICT_LINES = 3  # on the whole screen, as in the style sheet
DIAGNOSING = "Working out why…"

TAB_KEYS = [
    key("right,l,right_square_bracket", "turn(1)", "next tab", "Show the next tab of the details", show=True),
    key("left,h,left_square_bracket", "turn(-1)", "previous tab", "Show the previous tab of the details"),
    key("i", "choose('Input')", "input", "Show the input"),
    key("o", "choose('Output')", "output", "Show the output"),
    key("e", "choose('Error')", "error", "Show the error"),
]


class WorkflowView(Widget, HasSelection):
    BINDINGS = [
        *TAB_KEYS,
        key("A", "toggle_rows", "all rows", "Show every stored row of the steps, or fold them again"),
        key("E", "edit_code", "edit code", "After a replay, open the line in $EDITOR", show=True),
    ]

    def __init__(self, session: Session, *, titled: bool = False) -> None:
        """Build the view. `titled` is for the whole screen: it has room for a longer verdict, and
        fits the panels to what they show.
        """
        self.steps = StepTable(session, self._update_steps_title)
        self.details = Details(session)
        self.inspection: LoadedWorkflow | None = None
        self._headline = Static(id="verdict")
        self._steps_panel = Panel(self.steps, title="Steps", id="steps")
        self._caveats, self._titled = StatusText(), titled
        self.state_changed: Callable[[Sequence[Piece]], object] = lambda pieces: None
        super().__init__(self._headline, self._caveats, Horizontal(self._steps_panel, self.details))
        self._session = session
        self._followed: str | None = None
        self._verdict: Verdict | str = DIAGNOSING
        self._shown_headline: tuple[Toned, str] | None = None
        self._is_loading_steps = False
        self._every_row = self._wants_replay = False
        self._replay: WorkflowReplay | None = None
        self._poller = Poller(self, session, self._fail, repeat=self._read, urgent=True)
        self._diagnosis_poller = Poller(self, session, self._fail_to_explain, repeat=self._ask_why)
        self._diagnosis_poller.min_interval = VERDICT_REFRESH_SECONDS
        self.steps.empty = ""
        if titled:
            self.steps.needs = self._steps_panel.fit
            self.details.shrink_to_contents()
        self.steps.opened, self.steps.moved = self._open_step, self._follow_step

    @property
    def _current(self) -> LoadedWorkflow | None:
        """Return the loaded workflow, or None while the previous one is still on screen."""
        return self.inspection if self.inspection and self.inspection.workflow.id == self._followed else None

    def follow(self, workflow_id: str | None, *, at_once: bool = False) -> None:
        """Show this workflow and keep it refreshed. Unless `at_once`, wait briefly in case the cursor
        moves on.
        """
        if workflow_id == self._followed:
            return
        self._followed = workflow_id
        self._diagnosis_poller.stop()
        if workflow_id is None:
            self._poller.stop()
            self._show_nothing("", "")
        else:
            if not self.inspection:
                self.steps.show_nothing("Loading…")
            self._read(0 if at_once else DEBOUNCE_SECONDS)

    def selected(self) -> CursorSelection | None:
        if not self.inspection:
            return None
        selection = select_workflow(self.inspection.workflow, self.facts(), self.steps.chosen_step)
        if self._replay and self._replay.topic is not None:
            return replace(selection, options={**selection.options, "topic": self._replay.topic})
        return selection

    def replay(self) -> None:
        """Replay the workflow against the application code named in the profile, once the workflow is
        loaded.
        """
        from dbos_tui.tui.views.workflow.replaying import WorkflowReplay

        self._wants_replay, code = not self._current, self._session.connection.code
        if self._current and code:
            self._set_replay(None)
            try:
                replay = WorkflowReplay(self, self._session, code, self._current.workflow, self._show_replay)
            except InspectorError as error:
                self._session.warn(f"cannot replay: {error}")
                return
            self._set_replay(replay)
            self.details.choose("Why")

    def _set_replay(self, replay: "WorkflowReplay | None") -> None:
        if self._replay:
            self._replay.close()
        self._replay = self.details.replay = replay
        self._show_replay()

    def _show_replay(self) -> None:
        self.steps.show_replay(self._replay)
        self.details.redraw()
        self._update_steps_title()
        self.refresh_bindings()

    def on_unmount(self) -> None:
        if self._replay:
            self._replay.close()

    def facts(self) -> SummaryFacts:
        """Return the creation time and the verdict, for a copied summary."""
        if not self._current:
            return ()
        workflow = self._current.workflow
        return (("Created", self._session.clock().full(workflow.created_at)), ("Verdict", self._sentence()))

    def redraw(self) -> None:
        self._shown_headline = None
        if self.inspection:
            self._show_headline(status_glyph(self.inspection.workflow.true_status), self._sentence())

    def _read(self, delay: float = 0) -> None:
        if self._followed is not None:
            read = partial(_inspect, self._followed, self._current, self._every_row)
            self._poller.start(read, self._show, delay=delay)

    def _show(self, inspection: LoadedWorkflow) -> None:
        before, self.inspection = self.inspection, inspection
        workflow = inspection.workflow
        if self._replay and before and _position(before) != _position(inspection):
            self._set_replay(None)  # its topic and its place would be out of date
        self._session.learn("step", (step.name for step in inspection.steps))
        self._session.learn("event", (event.key for event in inspection.detail.events))
        self._poller.min_interval = 0 if _may_change(inspection) else FINISHED_REFRESH_SECONDS
        if not before or before.workflow.id != workflow.id or before.workflow.status != workflow.status:
            self._verdict = DIAGNOSING
            self._caveats.say(notes_text(unreadable_notes(inspection.detail)), Tone.WARN)
        self._verdict = inspection.verdict or self._verdict
        self.state_changed(_state_pieces(workflow))
        self.details.styles.visibility = None  # not True, which would show it inside a hidden view
        self._is_loading_steps = True
        self.steps.show_steps(inspection)
        self._is_loading_steps = False
        self.details.show_workflow(inspection, self._verdict)
        self.details.show_step(self.steps.row, choose=False)
        self._show_headline(status_glyph(workflow.true_status), self._sentence())
        if inspection is not before:
            self._ask_why()
            self._tell_of_read_messages(before, inspection)
            self.refresh_bindings()
        if self._wants_replay:
            self.replay()

    def _sentence(self) -> str:
        if isinstance(self._verdict, str):
            return self._verdict
        return without_flags(self._verdict.sentence) if self._verdict.advises else self._verdict.sentence

    def _show_headline(self, glyph: Toned, text: str) -> None:
        if (glyph, text) != self._shown_headline:
            self._shown_headline = glyph, text
            line = Text.assemble(
                (glyph.text, theme_styles(self.app).tones[glyph.tone]), " ", clip(text, VERDICT_CELLS)
            )
            self._headline.update(line, layout=self._headline.styles.auto_dimensions)
            self.on_resize()

    def on_resize(self) -> None:
        """Tell the details whether the headline has room for the whole verdict, which they then omit."""
        text = self._shown_headline[1] if self._shown_headline else ""
        lines = wrapped(f"  {text[:VERDICT_CELLS]}", max(self.size.width - 4, 1))
        fits = len(text) < VERDICT_CELLS and len(lines) <= (VERDICT_LINES if self._titled else 1)
        self.details.omit(text if fits else "")

    def _ask_why(self) -> None:
        """Start diagnosing the workflow, if it is still active."""
        self._diagnosis_poller.stop()
        if self.inspection and self.inspection.workflow.is_active:
            self._diagnosis_poller.start(partial(_why, self.inspection.workflow.id), self._take_verdict)

    def _take_verdict(self, answer: Answer[tuple[Workflow, Verdict]]) -> None:
        (workflow, verdict), shown = answer.only, self._current
        if shown and shown.workflow.status != workflow.status:
            self._read()  # the verdict would contradict the steps beside it
        elif shown:
            self._caveats.say(notes_text([*unreadable_notes(shown.detail), *answer.notes]), Tone.WARN)
            self._show_verdict(verdict)

    def _show_verdict(self, verdict: Verdict | str) -> None:
        if self.inspection:
            self._verdict = verdict
            self.details.show_workflow(self.inspection, verdict)
            self._show_headline(status_glyph(self.inspection.workflow.true_status), self._sentence())

    def _fail_to_explain(self, error: InspectorError) -> None:
        if isinstance(self._verdict, str) or not isinstance(error, Unreachable):
            self._show_verdict(sentence(f"cannot tell why: {error}"))

    def _fail(self, error: InspectorError) -> None:
        if isinstance(error, NotFound):
            deleted = f"{self._followed} was deleted, perhaps by retention."
            gone = deleted if self._current else sentence(str(error))
            if not self._shown_headline or self._shown_headline[0].text != "!" or self.inspection:
                self._show_nothing(gone, "Esc goes back, and / finds another.")
            return
        if not self._current:
            self._show_nothing("", "")
        self.steps.show_failure(error)

    def _show_nothing(self, headline: str, advice: str) -> None:
        self.inspection = None
        self._diagnosis_poller.stop()
        self._caveats.say("")
        self._show_headline(Toned("!" if headline else "", Tone.WARN), headline)
        self.steps.show_nothing(advice)
        self.details.show_nothing("")
        self.details.styles.visibility = "hidden" if self._titled else None
        self.state_changed(())
        self.refresh_bindings()

    def _update_steps_title(self) -> None:
        more = self.steps.pager.below and [Piece("more ↓", Tone.MUTED)]
        workflow = self.inspection.workflow if self.inspection else None
        hint = "A folds" if self._every_row else "A shows all" if workflow and workflow.framework else ""
        hint = "calls reconstructed" if self._replay and self._replay.result else hint
        notes = more or ([Piece(hint, Tone.MUTED)] if hint else [])
        about = "" if not workflow else _name_and_owner(workflow) if self._titled else workflow.id
        self._steps_panel.set_title("Steps", about, notes)

    def _tell_of_read_messages(self, before: LoadedWorkflow | None, after: LoadedWorkflow) -> None:
        """Show a notification for each message that the workflow has read since the last refresh."""
        if before and before.workflow.id == after.workflow.id and "messages" not in after.detail.capped:
            unread = {message.id for message in after.detail.messages if not message.read}
            for message in before.detail.messages:
                if not message.read and message.id not in unread:
                    topic = "" if message.topic is None else f" on {message.topic}"
                    self._session.say(f"The message{topic} was read.")

    def _follow_step(self) -> None:
        if not self._is_loading_steps:
            self.details.show_step(self.steps.row, choose=self.steps.has_focus)

    def _open_step(self, line: StepLine) -> None:
        if line.step.child_id:
            self._session.go(routes.ShowWorkflow(line.step.child_id))
        else:
            self.details.show_step(line, choose=True)
            self.screen.set_focus(self.details.body)

    def _code_location(self) -> str | None:
        """Return the `file:line` that called the selected step, or else the one at which the replay ended."""
        line = None if self.steps.chosen_step is None else self.steps.row
        return self._replay.location_of(line) if self._replay else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "turn":
            return self._followed is not None and self.details.visible
        return action != "edit_code" or bool(self._code_location())

    def action_edit_code(self) -> None:
        if self._replay and (location := self._code_location()):
            self._replay.open_in_editor(location)

    def action_toggle_rows(self) -> None:
        self._every_row = not self._every_row
        self._read()

    def action_turn(self, by: int) -> None:
        self.details.turn(by)

    def action_choose(self, tab: str) -> None:
        if tab in self.details.tabs:
            self.details.choose(tab)


def _name_and_owner(workflow: Workflow) -> str:
    return " of ".join(filter(None, (workflow.name, workflow.app)))


def _state_pieces(workflow: Workflow) -> list[Piece]:
    state = status_label(workflow.true_status)
    took = Piece("" if workflow.took is None else f" after {took_label(workflow)}", Tone.MUTED)
    return [Piece("  "), Piece(state.text, state.tone), took]


def _position(inspection: LoadedWorkflow) -> tuple[object, ...]:
    """Return the workflow's ID, status and number of loaded steps, for detecting that it has made
    progress.
    """
    return inspection.workflow.id, inspection.workflow.status, len(inspection.steps)


def _may_change(inspection: LoadedWorkflow) -> bool:
    """Return whether the workflow, or any of its children or forks, is still active."""
    detail = inspection.detail
    return any(each.is_active for each in (detail.workflow, *detail.children, *detail.forks))


def _inspect(workflow_id: str, known: LoadedWorkflow | None, every_row: bool, db: Database) -> LoadedWorkflow:
    from dbos_tui.tui.views.workflow.loading import (
        load_workflow,  # the list shows sooner without the diagnosis
    )

    return load_workflow(db, workflow_id, known, every_row=every_row)


def _why(workflow_id: str, db: Database) -> Answer[tuple[Workflow, Verdict]]:
    from dbos_tui.reads.diagnosis.why import WHY

    return db.read(WHY, workflow_id)
