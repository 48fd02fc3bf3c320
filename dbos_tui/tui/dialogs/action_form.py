"""The fields of an action's dialog, built from the action's declared parameters."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial

from textual.containers import Horizontal, Vertical
from textual.widget import Widget
from textual.widgets import Label

from dbos_tui.actions.declaration import Action, ActionParam, Plan, Request, Subject
from dbos_tui.actions.values.params import ValueParam
from dbos_tui.model.errors import UsageError
from dbos_tui.text.safe import safe
from dbos_tui.tui.kit.field import ArrowButton, TextField, Toggle

_TARGET = "TARGET"
GRADUAL_FROM = 10  # workflows
_GRADUAL_HELP = "start one, then ten, then more, and stop if they fail again"

# The optional parameters that each dialog opens with. The others are behind "More".
MAIN_PARAMS = {
    "workflow fork": ("step", "app-version"),
    "workflow resume": ("app-version",),
    "workflow rewind": ("step",),
    "workflow send": ("topic",),
    "workflow start": ("input",),
    "schedule backfill": ("end",),
    "queue set": ("concurrency", "rate-limit"),
    "prune": ("older-than", "filter"),
}


class ActionForm(Vertical):
    """A field or checkbox for each parameter of an action, except those that allow a hazard.

    It opens with the required and main ones, and those that the request names. "More" shows the rest.
    """

    def __init__(
        self, action: Action, request: Request, changed: Callable[[], object], expanded: Callable[[], object]
    ) -> None:
        self._request, self._changed, self._expanded = request, changed, expanded
        self.controls: dict[ActionParam, TextField | Toggle] = {}
        self._rows: dict[ActionParam, Widget] = {}
        self._is_filling = self._has_chosen_pace = self.is_expanded = False
        main = {*MAIN_PARAMS.get(action.name, ()), *request.options}
        params = [param for param in action.params if param.label and not param.lifts_hazard]
        params.sort(key=lambda each: (not (each.required or each.name in main), each.kind is bool))
        self._target = None
        if action.subject is Subject.TYPED:
            name = action.target_label or _TARGET
            self._target = ActionParam(name, name.capitalize(), "", positional=True, required=True)
            params.insert(0, self._target)
        for param in params:
            self._add_row(param).display = param.required or param.name in main
        self._pace = Toggle("Gradually", False, self._pace_chosen)  # it changes nothing in the plan
        self._pace.display = False
        self._also_hidden: list[str] = []
        self.more = ArrowButton("", self._expand)
        super().__init__(self._pace, *self._rows.values(), self.more)

    def _add_row(self, param: ActionParam) -> Widget:
        targets = self._request.targets if param is self._target else ()
        given = self._request.options.get(param.name, next(iter(targets), None))
        if param.kind is bool:
            self.controls[param] = self._rows[param] = Toggle(param.label, bool(given), self._edited)
        else:
            on_edit = partial(self._edited, is_value=isinstance(param, ValueParam))
            self.controls[param] = TextField("" if given is None else str(given), changed=on_edit)
            self._rows[param] = Horizontal(Label(param.label, markup=False), self.controls[param])
        return self._rows[param]

    def on_mount(self) -> None:
        self._arrange()

    @property
    def shown(self) -> list[ActionParam]:
        return [param for param, row in self._rows.items() if row.display]

    @property
    def first(self) -> Widget | None:
        """Return the first control that is shown, or None if there is none."""
        controls = self._pace, *(self.controls[param] for param in self.shown), self.more
        return next((each for each in controls if each.display), None)

    @property
    def lines(self) -> int:
        return self._pace.display + len(self.shown) + self.more.display

    @property
    def is_gradual(self) -> bool:
        return self._pace.display and self._pace.value

    def offer_pace(self, plan: Plan) -> None:
        """Show the checkbox for starting workflows gradually, in waves, if the plan supports that.

        Until the user changes it, it is ticked for plans of many workflows.
        """
        self._pace.display = plan.families is not None and len(plan.planned) > 1
        if not self._has_chosen_pace:
            self._pace.value = len(plan.planned) >= GRADUAL_FROM
            self._pace.refresh()

    def _pace_chosen(self) -> None:
        self._has_chosen_pace = True

    def reveal(self, names: Collection[str]) -> None:
        """Show the controls of these parameters from now on."""
        for param, row in self._rows.items():
            row.display = row.display or param.name in names
        self._arrange()

    def list_under_more(self, others: list[str]) -> None:
        """Add these names of hidden parts of the dialog to the label of the "More" button that reveals
        them.
        """
        self._also_hidden = others
        self._arrange()

    def fill(self, options: Mapping[str, object]) -> None:
        """Show these values in their controls, without reporting a change."""
        self._is_filling = True
        for param, control in self.controls.items():
            if param.name in options and isinstance(control, Toggle):
                control.value = bool(options[param.name])
            elif param.name in options and isinstance(control, TextField):
                control.put(str(options[param.name]))
        self._is_filling = False
        self.reveal(options)

    def _expand(self) -> None:
        hidden = [self.controls[param] for param, row in self._rows.items() if not row.display]
        self.is_expanded, self._also_hidden = True, []
        self.reveal([param.name for param in self._rows])
        self.screen.set_focus(next(iter(hidden), self.first))
        self._expanded()

    def _arrange(self) -> None:
        """Align the fields that are shown, and list the others on the "More" button."""
        shown, had_focus = self.shown, self.screen.focused is self.more
        widest = max((len(param.label) for param in shown if param.kind is not bool), default=0)
        for label in self.query(Label):
            label.styles.width = widest + 2
        hidden = [param.label for param in self._rows if param not in shown] + self._also_hidden
        self.more.relabel(f"More: {', '.join(hidden)}")
        self.more.display = bool(hidden)
        self.display = bool(self.lines)
        if had_focus and not hidden:
            self.screen.set_focus(self.first)

    def _edited(self, *, is_value: bool = False) -> None:
        """Call the form's change callback.

        `is_value` means that an input or a result was edited, which changes the default step to restart
        from. Fields that still hold a prefilled default are then cleared first, so that the new default
        applies.
        """
        if self._is_filling:
            return
        for param, control in self.controls.items() if is_value else ():
            opened_with = str(self._request.options.get(param.name))
            if isinstance(control, TextField) and control.value == control.placeholder == opened_with:
                control.put("")
        self._changed()

    @property
    def focused_param(self) -> ActionParam | None:
        return next(
            (param for param, control in self.controls.items() if self.screen.focused is control), None
        )

    @property
    def help(self) -> str:
        """Return what the focused control is for. A default that the field itself shows is left out."""
        if (param := self.focused_param) is None:
            return _GRADUAL_HELP if self.screen.focused is self._pace else ""
        control = self.controls[param]
        shows_default = isinstance(control, TextField) and control.placeholder
        return param.help.partition(" (default: ")[0] if shows_default else param.help

    def request(self) -> Request:
        """Return the request that the fields describe. Raise UsageError for a missing field or a bad
        number.
        """
        options: dict[str, object] = {}
        targets = self._request.targets
        for param, control in self.controls.items():
            value = control.value
            if param.required and not value:
                raise UsageError(f"fill in “{param.label}”")
            if param is self._target:
                targets = (str(value),)
            elif value:
                options[param.name] = _number(param, str(value)) if param.kind is int else value
        return replace(self._request, targets=targets, options=options)

    def facts_shown(self) -> set[tuple[str, str]]:
        """Return the label and value of each visible text field, so that the plan need not repeat them."""
        fields = {param: each for param in self.shown if isinstance(each := self.controls[param], TextField)}
        return {(param.label, field.value or field.placeholder) for param, field in fields.items()}

    def show_defaults(self, plan: Plan) -> None:
        """Show the plan's default values as the fields' placeholders."""
        for param, control in self.controls.items():
            if isinstance(control, TextField):
                control.placeholder = safe(plan.defaults.get(param.name, ""))


def _number(param: ActionParam, text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise UsageError(f"{param.label} must be a whole number") from None
