"""Where a key or a link can lead. Screens are imported when first opened, to keep the start quick."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from textual.screen import Screen

from dbos_tui.config.choice import ConnectionChoice
from dbos_tui.model.diagnosis import Remedy
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.filters import Filter, parse_filter
from dbos_tui.model.scope import Scope
from dbos_tui.model.stored import Stored
from dbos_tui.reads.session import Inspector
from dbos_tui.text.safe import clip
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui.session import Preferences, Session

if TYPE_CHECKING:
    from dbos_tui.tui.app import InspectorApp
    from dbos_tui.tui.screens.main import MainScreen

TOAST_CELLS = 400
WARNING_SECONDS = 8


class Navigator:
    main: "MainScreen"

    def __init__(
        self, app: "InspectorApp", preferences: Preferences, fixed_clock: Callable[[], int] | None
    ) -> None:
        self.app = app
        self.preferences = preferences
        self.session: Session | None = None
        self._fixed_clock = fixed_clock

    def connect(
        self,
        connection: ConnectionChoice,
        query: Filter,
        workflow_id: str | None = None,
        inspector: Inspector | None = None,
    ) -> None:
        from dbos_tui.tui.screens.main import MainScreen

        self.disconnect()
        while len(self.app.screen_stack) > 1:
            self.back()
        self.session = Session(connection, self.preferences, self, inspector, self._fixed_clock)
        self.main = MainScreen(self.session, query)
        self.open(self.main)
        if workflow_id is not None:
            self.workflow(workflow_id)

    def disconnect(self) -> None:
        if self.session:
            self.session.close()

    def choose_profile(self, query: Filter, workflow_id: str | None = None) -> None:
        from dbos_tui.tui.dialogs.profiles import ProfilePicker

        self.open(ProfilePicker(self, query, workflow_id))

    def open(self, screen: Screen[None]) -> None:
        self.app.clear_notifications()
        self.app.mounting.append(self.app.push_screen(screen))

    def back(self) -> None:
        self.app.pop_screen()

    def redraw(self) -> None:
        """The zone, theme, scope or state of the connection changed."""
        for screen in self.app.screen_stack:
            for widget in screen.walk_children(with_self=True):
                if redraw := getattr(widget, "redraw", None):
                    redraw()

    def pane(self, name: str, key: str | None = None, *, return_here: bool = True) -> None:
        while self.app.screen is not self.main:
            self.back()
        self.main.show_pane(name, key, return_here=return_here)

    def workflows(self, text: str, ids: Sequence[str] | None = None) -> None:
        """Those that a filter matches, or with `ids` a group that `text` names."""
        try:
            query = parse_filter(text, self.preferences.config.filters) if ids is None else Filter(text, ())
        except InspectorError as error:
            self.warn(str(error))
        else:
            self.listing(query, ids)

    def listing(self, query: Filter, ids: Sequence[str] | None = None) -> None:
        self.pane("workflows")
        self.main.workflows.show_listing(query, ids)

    def workflow(self, workflow_id: str, tab: str | None = None) -> None:
        from dbos_tui.tui.screens.workflow import WorkflowScreen

        self.open(WorkflowScreen(self.main.session, workflow_id, tab))

    def show_messages_of(self, workflow_id: str) -> None:
        """The view that shows them also says when one has been read."""
        from dbos_tui.tui.screens.workflow import WorkflowScreen
        from dbos_tui.tui.widgets.details import DATA

        screen = self.app.screen
        if isinstance(screen, WorkflowScreen) and screen.workflow_id == workflow_id:
            screen.view.details.choose(DATA)
        else:
            self.workflow(workflow_id, DATA)

    def value(self, title: str, stored: Stored, file_stem: str) -> None:
        from dbos_tui.tui.screens.value import ValueScreen

        self.open(ValueScreen(self.main.session, title, stored, file_stem))

    def set_scope(self, scope: Scope) -> None:
        self.main.session.scope = scope
        self.main.scope_changed()
        self.redraw()

    def remedy(self, remedy: Remedy, *, named: bool) -> None:
        from dbos_tui.tui.acting import start_remedy

        start_remedy(self.main.session, remedy, named=named)

    def ask(self, title: str, answered: Callable[[str], object]) -> None:
        from dbos_tui.tui.dialogs.prompt import Prompt

        self.open(Prompt(title, answered))

    def say(self, text: str) -> None:
        self.app.clear_notifications()
        self.app.notify(clip(text, TOAST_CELLS), markup=False)

    def warn(self, text: str) -> None:
        self.app.clear_notifications()
        self.app.notify(
            clip(sentence(text), TOAST_CELLS), severity="warning", timeout=WARNING_SECONDS, markup=False
        )
