"""A parameter that takes the place of a stored value."""

from collections.abc import Callable
from typing import Any, NamedTuple

from dbos_tui.actions.declaration import Param, Request
from dbos_tui.reads.inspector import Inspector


class Editable(NamedTuple):
    title: str
    data: Any  # as JSON data
    prefix: str = ""  # what goes before the JSON in the parameter


class ValueParam(Param):
    """Its field opens an editor on what `present` reads, and a plan that takes it tells of stored values."""

    def __init__(
        self, name: str, help: str, metavar: str, present: Callable[[Inspector, Request], Editable]
    ) -> None:
        super().__init__(name, name.capitalize(), help, metavar=metavar, once=True)
        self.present = present

    def text_in(self, request: Request) -> str | None:
        """Empty text is not taken for none, since that is what a shell makes of an unset variable."""
        return None if (given := request.options.get(self.name)) is None else str(given).strip()
