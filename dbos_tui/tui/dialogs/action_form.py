"""The fields of an action's dialog, built from the action's declared parameters."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from textual.containers import Horizontal, Vertical
from textual.widget import Widget
from textual.widgets import Label

from dbos_tui.actions.declaration import Action, ActionParam, Plan, Request, Subject
from dbos_tui.actions.values.params import ValueParam
from dbos_tui.model.errors import UsageError
from dbos_tui.text.safe import safe
from dbos_tui.tui.kit.field import TextField, Toggle

_TARGET = "TARGET"
_FLAG = re.compile(r"(?<![^ (])--([a-z][a-z-]*)")


class ActionForm(Vertical):
    """A field or checkbox for each parameter of an action, except those that allow a hazard."""

    def __init__(self, action: Action, request: Request, changed: Callable[[], object]) -> None:
        self._request = request
        self.controls: dict[ActionParam, TextField | Toggle] = {}
        # Fields and checkboxes each stay together, and the first that is declared has the focus.
        offered = [param for param in action.params if not param.lifts_hazard]
        params = sorted(offered, key=lambda each: (each.kind is bool) != (offered[0].kind is bool))
        if action.subject is Subject.TYPED:
            name = action.target_label or _TARGET
            params.insert(0, ActionParam(name, name.capitalize(), "", positional=True, required=True))
        self._target = params[0] if action.subject is Subject.TYPED else None
        widest = max((len(param.label) for param in params if param.kind is not bool), default=0)
        rows: list[Widget] = []
        for param in params:
            given = request.targets[0] if param is self._target and request.targets else None
            given = request.options.get(param.name, given)
            if param.kind is bool:
                self.controls[param] = Toggle(param.label, bool(given), changed)
                rows.append(self.controls[param])
            else:
                on_edit = partial(self._value_changed, changed) if isinstance(param, ValueParam) else changed
                self.controls[param] = TextField("" if given is None else str(given), changed=on_edit)
                rows.append(
                    Horizontal(Label(param.label.ljust(widest + 2), markup=False), self.controls[param])
                )
        super().__init__(*rows)

    def _value_changed(self, changed: Callable[[], object]) -> None:
        """Clear the fields that still hold a prefilled default, then call `changed`.

        A new input or result changes the default step, which should replace the step that the cursor
        happened to be on.
        """
        for param, control in self.controls.items():
            opened_with = str(self._request.options.get(param.name))
            if isinstance(control, TextField) and control.value == control.placeholder == opened_with:
                control.put("")
        changed()

    @property
    def focused_param(self) -> ActionParam | None:
        return next(
            (param for param, control in self.controls.items() if self.screen.focused is control), None
        )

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

    def flags_to_labels(self, text: str) -> str:
        """Return the text with each `--flag` replaced by the label of its field."""
        labels = {param.name: f"“{param.label}”" for param in self.controls}
        return _FLAG.sub(lambda flag: labels.get(flag[1], flag[0]), text)

    def facts_shown(self) -> set[tuple[str, str]]:
        """Return the label and value of each text field, so that the plan need not repeat them."""
        fields = {param: each for param, each in self.controls.items() if isinstance(each, TextField)}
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
