"""The Textual application: sets up the themes, connects on start and disconnects on exit."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dbos_tui.api import Database
from dbos_tui.config.connection import ConnectionChoice
from dbos_tui.model.filters import Filter
from dbos_tui.tui.kit.shell import Route, Shell
from dbos_tui.tui.kit.themes import THEMES, theme_for
from dbos_tui.tui.router import Router
from dbos_tui.tui.runtime.session import Preferences

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the styles inside the package, and a checkout beside it.
_STYLES = _PACKAGE / "styles" if (_PACKAGE / "styles").is_dir() else _PACKAGE.parent / "styles"


@dataclass(frozen=True)
class StartupView:
    """The connection, filter and workflow to show first. With no connection, the profile picker opens."""

    connection: ConnectionChoice | None
    query: Filter
    workflow_id: str | None = None
    db: Database | None = None  # already connected


class InspectorApp(Shell, inherit_bindings=False):
    """The dbos-tui application. Its router decides which screen is shown."""

    TITLE = "dbos-tui"
    CSS_PATH = _STYLES / "app.tcss"

    def __init__(
        self, opening: StartupView, preferences: Preferences, fixed_clock: Callable[[], int] | None = None
    ) -> None:
        # Otherwise Textual renders NO_COLOR in shades of grey, and the terminal's own colours turn black.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.router = Router(self, preferences, (opening.query, opening.workflow_id), fixed_clock)
        self.crash: Exception | None = None
        self._opening = opening
        for theme in THEMES.values():
            self.register_theme(theme)
        wanted = preferences.remembered.theme or preferences.config.theme
        self.theme = theme_for(wanted, self.console.color_system, self.no_color)

    def go(self, route: Route) -> None:
        self.router.follow(route)

    def on_mount(self) -> None:
        if self._opening.connection:
            self.router.connect(self._opening.connection, self._opening.db)
        else:
            self.router.choose_profile()

    async def action_quit(self) -> None:
        """Quit, but ask first if a bulk action still has workflows to start. Ctrl+C at that question
        quits.
        """
        if to_start := self.router.session and self.router.session.workflows_to_start:
            from dbos_tui.tui.dialogs.quitting import QuitDialog

            if not isinstance(self.screen, QuitDialog):
                self.open(QuitDialog(to_start))
                return
        self.exit()

    def on_unmount(self) -> None:
        self.router.disconnect()

    def _handle_exception(self, error: Exception) -> None:
        """Record the error and exit. Textual would print local variables, which hold passwords and
        payloads.
        """
        self.crash = self.crash or error
        self.exit(return_code=1)
