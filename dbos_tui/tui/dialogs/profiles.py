"""Chooses a connection from the configuration file."""

from functools import partial

from dbos_tui.config.choice import ConnectionChoice, choose_connection
from dbos_tui.config.file import Profile
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.filters import Filter
from dbos_tui.tui.dialogs.picker import Choice, Picker
from dbos_tui.tui.navigation import Navigator
from dbos_tui.tui.widgets.chrome import Hint


def switch_to(go: Navigator, name: str, query: Filter, workflow_id: str | None = None) -> None:
    try:
        connection = _connection(go, name)
    except InspectorError as error:
        go.warn(str(error))
    else:
        go.connect(connection, query, workflow_id)


def describe(go: Navigator, profile: Profile) -> str:
    try:
        connection = _connection(go, profile.name)
    except InspectorError as error:
        return str(error)
    return connection.target.label + (", read-only" if connection.read_only_reason else "")


def _connection(go: Navigator, name: str) -> ConnectionChoice:
    preferences = go.preferences
    connection = choose_connection(preferences.config, profile=name, read_only=preferences.read_only)
    assert connection, "a named profile leaves nothing to choose"
    return connection


class ProfilePicker(Picker):
    """The first screen, when nothing says which database is meant."""

    def __init__(self, go: Navigator, query: Filter, workflow_id: str | None) -> None:
        choices = [
            Choice(name, describe(go, profile), partial(switch_to, go, name, query, workflow_id))
            for name, profile in go.preferences.config.profiles.items()
        ]
        super().__init__("Connect to", choices, (Hint("enter", "connect"), Hint("escape", "quit")))

    def choose(self, choice: Choice) -> None:
        choice.pick()

    def action_close(self) -> None:
        self.app.exit()
