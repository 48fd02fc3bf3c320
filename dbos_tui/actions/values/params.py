"""The kind of parameter whose JSON replaces a stored value, such as `--input`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from dbos_tui.actions.declaration import ActionParam, Request
from dbos_tui.reads.inspector import Inspector


class Editable(NamedTuple):
    """The title and initial content of the editor that a `ValueParam` opens."""

    title: str
    data: Any  # as JSON data
    prefix: str = ""  # what goes before the JSON in the parameter


class ValueParam(ActionParam):
    """An action's parameter that replaces a stored input or step result with new JSON.

    A plan that uses it shows stored values. In the dialog, its field opens an editor on the value that
    `present` returns.
    """

    def __init__(
        self, name: str, help: str, metavar: str, present: Callable[[Inspector, Request], Editable]
    ) -> None:
        super().__init__(name, name.capitalize(), help, metavar=metavar, once=True)
        self.present = present

    def text_in(self, request: Request) -> str | None:
        """Return this option's text, or None if it is not given.

        Empty text counts as given, so that an unset shell variable is an error and is not ignored.
        """
        return None if (given := request.options.get(self.name)) is None else str(given).strip()
