"""Pickers for the connection profiles of the configuration file."""

from functools import partial

from dbos_tui.model.errors import InspectorError
from dbos_tui.tui import routes
from dbos_tui.tui.kit.keybar import Hint
from dbos_tui.tui.kit.picker import Choice, Picker
from dbos_tui.tui.kit.shell import Shell
from dbos_tui.tui.runtime.session import Preferences


def profile_choices(shell: Shell, preferences: Preferences) -> list[Choice]:
    """Return a choice for each configured profile, which connects to it."""
    return [
        Choice(name, _describe(preferences, name), partial(shell.go, routes.SwitchProfile(name)))
        for name in preferences.config.profiles
    ]


def _describe(preferences: Preferences, name: str) -> str:
    """Return the profile's database label, or the reason why the profile cannot be used."""
    try:
        connection = preferences.connection_of(name)
    except InspectorError as error:
        return str(error)
    return connection.target.label + (", read-only" if connection.read_only_reason else "")


class ProfilePicker(Picker):
    """Asks which profile to connect to, when no database was given. Esc quits."""

    def __init__(self, shell: Shell, preferences: Preferences) -> None:
        choices = profile_choices(shell, preferences)
        super().__init__("Connect to", choices, (Hint("enter", "connect"), Hint("escape", "quit")))

    def choose(self, choice: Choice) -> None:
        choice.pick()

    def action_close(self) -> None:
        self.app.exit()
