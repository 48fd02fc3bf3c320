"""The Textual application: its themes, its keys and its life."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from textual import events
from textual.app import App

from dbos_tui.config.choice import ConnectionChoice
from dbos_tui.model.filters import Filter
from dbos_tui.reads.session import Inspector
from dbos_tui.tui.navigation import Navigator
from dbos_tui.tui.screens.base import FullScreen
from dbos_tui.tui.session import Preferences
from dbos_tui.tui.themes import THEMES, theme_for
from dbos_tui.tui.widgets.field import Field

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the styles inside the package, and a checkout beside it.
_STYLES = _PACKAGE / "styles" if (_PACKAGE / "styles").is_dir() else _PACKAGE.parent / "styles"


@dataclass(frozen=True)
class Opening:
    """What to show first. Without a connection, that is the chooser of profiles."""

    connection: ConnectionChoice | None
    query: Filter
    workflow_id: str | None = None
    inspector: Inspector | None = None  # already connected


class InspectorApp(App[None], inherit_bindings=False):
    TITLE = "dbos-tui"
    CSS_PATH = _STYLES / "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    AUTO_FOCUS = None
    NOTIFICATION_TIMEOUT = 4

    def __init__(
        self, opening: Opening, preferences: Preferences, fixed_clock: Callable[[], int] | None = None
    ) -> None:
        # Otherwise Textual meets NO_COLOR with shades of grey, and the terminal's own colours turn black.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.go = Navigator(self, preferences, fixed_clock)
        self.crash: Exception | None = None
        self.mounting: list[Awaitable[object]] = []
        self._opening = opening
        self.animation_level = "none"
        for theme in THEMES.values():
            self.register_theme(theme)
        wanted = preferences.remembered.theme or preferences.config.theme
        self.theme = theme_for(wanted, self.console.color_system, self.no_color)

    def on_mount(self) -> None:
        opening = self._opening
        if opening.connection is None:
            self.go.choose_profile(opening.query, opening.workflow_id)
        else:
            self.go.connect(opening.connection, opening.query, opening.workflow_id, opening.inspector)

    def on_unmount(self) -> None:
        self.go.disconnect()

    async def on_event(self, event: events.Event) -> None:
        """Each key is handled before the next is looked at, so that typing ahead lands where it should."""
        if isinstance(event, events.Key | events.Paste):
            while self.mounting:
                await self.mounting.pop(0)
        if isinstance(event, events.Key):
            await self.press_key(event.key, event.character if event.is_printable else None)
        elif isinstance(event, events.Paste):
            if isinstance(self.focused, Field):
                self.focused.write(event.text.strip("\r\n"))
        else:
            await super().on_event(event)

    async def press_key(self, key: str, character: str | None = None) -> None:
        screen = self.screen
        if key == "ctrl+c":
            self.exit()
        elif character and isinstance(screen.focused, Field):
            screen.focused.write(character)
        elif active := screen.active_bindings.get(key):
            await self.run_action(active.binding.action, active.node)
        elif isinstance(screen, FullScreen):
            screen.act_on_key(key)

    def _handle_exception(self, error: Exception) -> None:
        """Textual would print local variables, which hold passwords and payloads."""
        self.crash = self.crash or error
        self.exit(return_code=1)
