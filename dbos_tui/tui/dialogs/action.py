"""The dialog of every action: the plan, its options, the confirmation, the progress and the results."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from dbos_tui.actions.declaration import Action, Plan, Request, Subject
from dbos_tui.actions.values.params import Editable, ValueParam
from dbos_tui.api import Database
from dbos_tui.model.errors import InspectorError, UsageError
from dbos_tui.model.repairs import REPAIR_ACTIONS
from dbos_tui.model.results import Outcome, Result
from dbos_tui.text.columns import Tone
from dbos_tui.text.safe import safe
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui import routes
from dbos_tui.tui.dialogs.action_form import ActionForm
from dbos_tui.tui.dialogs.first_plan import first_plan
from dbos_tui.tui.dialogs.hazard_choices import HazardChoices
from dbos_tui.tui.dialogs.plan_notes import PlanNotes, plan_notes
from dbos_tui.tui.kit.bar import Piece
from dbos_tui.tui.kit.dialog import CLOSE, FRAME_LINES, Dialog
from dbos_tui.tui.kit.field import ArrowButton, StatusText, TextField, Toggle
from dbos_tui.tui.kit.keybar import Hint
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.notes import Paragraph
from dbos_tui.tui.kit.shell import shell_of
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.repairing import RepairRunner
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.runtime.writing import ActionRunner
from dbos_tui.tui.views.action_lookup import action_named
from dbos_tui.tui.views.wording import flags_in, without_flags

TYPING_SECONDS = 0.1
BAR_CELLS = 30
STATUS_LINES = 4  # a gap, the help of a field, and an objection or the confirmation
HELP_LINES = 2  # only the gap and the help


class ActionDialog(Dialog):
    """Plans an action again whenever its options change, and applies the plan on Enter."""

    BINDINGS = [
        key("down", "app.focus_next", "next field", "Move to the next field"),
        key("up", "app.focus_previous", "previous field", "Move to the previous field"),
        key(
            "ctrl+n",
            "suggest",
            "suggest",
            "Fill the field with its next known value; edit an input or result",
        ),
        key("pagedown", "scroll_plan(1)", "scroll", "Scroll a long plan down"),
        key("pageup", "scroll_plan(-1)", "scroll back", "Scroll a long plan up"),
    ]

    def __init__(self, session: Session, action: Action, request: Request, preface: str = "") -> None:
        self.plan: Plan | None = None  # set only while it is on screen and can be applied
        self._session, self._action, self._preface = session, action, preface
        self._described: Plan | None = None  # the one on screen, even if it cannot be applied
        self._suggestions: dict[str, Sequence[str]] = {}
        self._notes = PlanNotes(empty="Planning…")
        self._notes.scrolled = self._fit
        self._form = ActionForm(action, request, self._form_changed, self._form_expanded)
        self._choices = HazardChoices(action, request, self._plan, self._open_other)
        self._help, self._message = StatusText(), StatusText()
        # The help is always one line high. Otherwise the dialog would move during a click, to another box.
        self._help.set_styles("height: 1; text-wrap: nowrap; text-overflow: ellipsis;")
        self._has_planned = self._awaits_choice = self._is_edited = False
        self._confirmation = TextField(id="confirmation")
        self._confirmation.display = False
        contents = self._notes, self._choices, self._form, self._help, self._message, self._confirmation
        super().__init__(action.title, [CLOSE], *contents)
        self._planning = Poller(self, session, self._show_error, urgent=True)
        self._opening = Poller(self, session, self._cannot_edit, urgent=True)
        self._writing: ActionRunner | RepairRunner | None = None
        self._request = request  # as last planned

    def on_mount(self) -> None:
        connection = self._session.connection
        where = Piece(connection.profile or connection.target.label, Tone.MUTED, shrinks=True)
        self.box.set_title(self._action.title, notes=[where])
        self._choices.display = bool(self._choices.first)
        self.set_focus(self._form.first)
        self._plan()

    def on_descendant_focus(self) -> None:
        self._update_hints()

    def on_resize(self) -> None:
        self._fit()

    def _form_changed(self) -> None:
        self._is_edited = True
        self._plan(TYPING_SECONDS)

    def _plan(self, delay: float = 0) -> None:
        """Discard the current plan, and start making a new one from the form after `delay` seconds."""
        self.plan, self._awaits_choice = None, False
        self._planning.stop()
        try:
            request = self._form.request()
        except UsageError as mistake:
            self._described = None
            self._show_notes([Paragraph("", sentence(self._action.help))])
            self._disallow_apply(str(mistake), Tone.WARN)
            return
        request = replace(request, options=self._choices.added_to(request.options))
        self._request = request
        if self._has_planned:
            self._planning.start(lambda db: db.plan(self._action, request), self._show, delay=delay)
        else:
            self._planning.start(
                lambda db: first_plan(db, self._action, request), self._show_first, delay=delay
            )

    def _show(self, plan: Plan) -> None:
        """Show a new plan, and let Enter apply it if it has targets and no objection."""
        is_first, self._has_planned = not self._has_planned, True
        self._suggestions |= plan.suggestions
        self._describe(plan)
        choice = self._choices.first
        self._awaits_choice = bool(choice) and not (plan.planned or plan.objection)
        self._fit()
        if plan.objection or not (plan.planned or choice):
            is_said = plan.headline.startswith("Nothing")
            self._disallow_apply(plan.objection or ("" if is_said else "there is nothing to do"), Tone.BAD)
            return
        if not plan.planned:
            # A Space that was meant for a field must not tick a box.
            if is_first and choice and not self._is_edited and self._action.subject is not Subject.TYPED:
                self.call_after_refresh(self.set_focus, choice)
            self._disallow_apply("", Tone.WARN)  # the heading of the choices gives the reason
            return
        self.plan = plan
        self._message.say("")
        self._confirmation.display = bool(plan.confirm_word)
        self._confirmation.placeholder = f"Type {safe(plan.confirm_word or '')} to confirm"
        if plan.confirm_word and is_first and not isinstance(self.focused, TextField):
            self.set_focus(self._confirmation)
        self._update_hints()

    def _show_first(self, found: tuple[Mapping[str, object], Plan]) -> None:
        proposed, plan = found
        self._form.fill(proposed)
        self._request = replace(self._request, options={**self._request.options, **proposed})
        self._show(plan)
        if self.focused is self._form.more and not self._awaits_choice:
            self.set_focus(self._form.first)

    def _describe(self, plan: Plan) -> None:
        """Show the plan's text and choices, and the fields that its text mentions."""
        self._described = plan
        self._form.offer_pace(plan)
        skips = {each.reason or "" for each in plan.targets if each.outcome is Outcome.SKIPPED}
        self._form.reveal(flags_in(" ".join((plan.objection or "", *plan.warnings, *skips))))
        self._form.show_defaults(plan)
        self._choices.offer(plan, in_full=self._form.is_expanded)
        self._choices.display = bool(self._choices.first)
        self._form.list_under_more(["Overrides"] * self._choices.has_hidden)
        notes = [Paragraph("", self._preface, Tone.BUSY, wide=True)] * bool(self._preface)
        notes += plan_notes(self._action, plan, self._form.facts_shown(), in_full=not self._form.more.display)
        connection = self._session.connection
        if connection.url_source and not connection.profile:  # the title names a profile
            notes.append(Paragraph("URL from", connection.url_source.removeprefix("--db, ")))
        self._show_notes(notes)

    def _form_expanded(self) -> None:
        if self._described:
            self._describe(self._described)
        self._fit()
        self._update_hints()

    def _without_flags(self, text: str) -> str:
        return without_flags(text, self._action.all_params)

    def _open_other(self, name: str, targets: Sequence[str], options: Mapping[str, object]) -> None:
        """Close this dialog, and open the named action's dialog with these targets and options."""
        action = action_named(name)
        if action is self._action:
            options = {**self._choices.added_to(self._form.request().options), **options}
        self.action_close()
        self._session.go(routes.PlanAction(action, Request(tuple(targets), options, self._session.scope)))

    def _show_error(self, error: InspectorError) -> None:
        """Show an error in place of the plan, and make the form editable again."""
        self._writing, self._form.disabled, self._choices.disabled = None, False, False
        self._described = None
        self._form.reveal(flags_in(str(error)))
        self._show_notes([Paragraph("", sentence(self._without_flags(str(error))), Tone.BAD)])
        self._disallow_apply("", Tone.BAD)

    def _disallow_apply(self, reason: str, tone: Tone) -> None:
        """Stop Enter from applying anything, and show the reason."""
        self.plan, self._confirmation.display = None, False
        self._message.say(reason and sentence(self._without_flags(reason)), tone)
        self._update_hints()

    def _show_notes(self, notes: Iterable[Paragraph]) -> None:
        self._notes.show_notes(replace(note, text=self._without_flags(note.text)) for note in notes)
        self._fit()

    @property
    def _max_plan_lines(self) -> int:
        status = HELP_LINES if self._awaits_choice else STATUS_LINES
        return self.app.size.height - FRAME_LINES - status - self._form.lines - self._choices.lines

    def _fit(self) -> None:
        self._notes.styles.height = max(min(len(self._notes.rows), self._max_plan_lines), 1)

    def _update_hints(self) -> None:
        """Update the help line and the key bar for the control that has the focus."""
        plan, param = self.plan, self._form.focused_param
        if self._writing:
            return
        about = self._without_flags(self._form.help) or self._choices.help
        self._help.say(sentence(about) if about else " " * (len(self.focus_chain) > 1), Tone.MUTED)
        hints = [Hint("enter", self._action.verb)] * bool(plan)
        hints += [Hint("tab", "next field")] * (len(self.focus_chain) > 1)
        hints += [Hint("space", "tick")] * isinstance(self.focused, Toggle)
        opens = "more" if self.focused is self._form.more else "open"
        hints += [Hint("space", opens)] * isinstance(self.focused, ArrowButton)
        hints += [Hint("ctrl+n", "suggest")] * bool(param and self._suggestions.get(param.name))
        hints += [Hint("ctrl+n", "edit")] * isinstance(param, ValueParam)
        hints += [Hint("pagedown", "scroll")] * (len(self._notes.rows) > self._max_plan_lines)
        self.keys.offer(hints, [CLOSE])

    def action_suggest(self) -> None:
        """Fill the focused field with its next known value, or open the editor for a JSON field."""
        param, field = self._form.focused_param, self.focused
        if isinstance(param, ValueParam) and isinstance(field, TextField):
            self._edit(param, field)
        elif (
            param and isinstance(field, TextField) and (known := list(self._suggestions.get(param.name, ())))
        ):
            field.put(known[(known.index(field.value) + 1) % len(known) if field.value in known else 0])

    def _edit(self, param: ValueParam, field: TextField) -> None:
        from dbos_tui.tui.dialogs.editor import EditorDialog, text_to_edit

        try:
            request, so_far = self._form.request(), field.value
        except UsageError:
            return  # the dialog already says what is missing

        def read(db: Database) -> tuple[str, Editable]:
            value = db.read(param.present, request)
            return text_to_edit(value, so_far), value

        def open_editor(found: tuple[str, Editable]) -> None:
            text, value = found
            shell_of(self).open(EditorDialog(value.title, text, lambda new: field.put(value.prefix + new)))

        self._opening.start(read, open_editor)

    def _cannot_edit(self, error: InspectorError) -> None:
        self._message.say(sentence(self._without_flags(str(error))), Tone.BAD)

    def action_scroll_plan(self, pages: int) -> None:
        self._notes.scroll_pages(pages)

    def action_accept(self) -> None:
        """Apply the plan on screen once it is confirmed. Enter typed before the plan shows does nothing."""
        plan = self.plan
        if not plan or self._writing or self._opening.busy:
            return
        if not (confirmed := plan.confirmed_by(self._confirmation.value)):
            self.set_focus(self._confirmation)
            self._message.say(f"Type {plan.confirm_word} below, then Enter.", Tone.WARN)
            return
        self._form.disabled = self._choices.disabled = True
        self._confirmation.display = False
        self._help.say("")
        self.keys.offer([Hint("escape", "stop")])
        if self._action.name in REPAIR_ACTIONS:
            self._start_repair(confirmed)
            return
        self._writing = self._session.writing = ActionRunner(
            self,
            self._session.front.db,
            self._action,
            confirmed,
            self._progress,
            self._finish,
            self._show_error,
        )
        self._progress(0)

    def _start_repair(self, plan: Plan) -> None:
        """Apply the plan and track the workflows that it starts: on a progress screen, or in this dialog
        for one.
        """
        session, name, is_gradual = self._session, self._action.name, self._form.is_gradual
        repair = session.front.db.repair(self._action, self._request, plan, gradual=is_gradual)
        runner = RepairRunner(session, name, repair, applies=True, is_gradual=is_gradual)
        if len(plan.targets) > 1:
            self.app.pop_screen()
            session.go(routes.ShowRepair(runner.number))
        else:
            self._writing, runner.changed = runner, partial(self._repair_changed, runner)
            self._progress(0)

    def _repair_changed(self, runner: RepairRunner) -> None:
        if not runner.is_starting and runner.progress:
            runner.changed = None
            if runner.error and not runner.progress.statuses:
                self._show_error(runner.error)
            else:
                self._finish(list(runner.progress.results))

    def action_close(self) -> None:
        """Close the dialog or, if the action is running, stop it after the current batch."""
        if self._writing:
            self._writing.stop()
            self._message.say("Stopping after this batch…", Tone.WARN)
        else:
            super().action_close()

    def _progress(self, finished: int) -> None:
        if self.plan and self._writing and not self._writing.is_stopped:
            total = max(self.plan.extent, finished, 1)
            filled = BAR_CELLS * finished // total
            self._message.say(
                f"{'█' * filled}{'░' * (BAR_CELLS - filled)} {finished:,} of {total:,}", Tone.BUSY
            )

    def _finish(self, results: list[Result]) -> None:
        self.app.pop_screen()
        self._session.go(routes.ActionFinished(self._action.name, results))
