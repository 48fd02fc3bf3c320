"""The picker for the scope: all applications, one of them, or only the unclaimed rows."""

from collections.abc import Iterable
from functools import partial

from dbos_tui.model.resources import Application
from dbos_tui.model.scope import EVERYTHING, Scope
from dbos_tui.reads.declaration import Answer
from dbos_tui.tui import routes
from dbos_tui.tui.kit.picker import Choice, Picker
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.findings import notes_text
from dbos_tui.tui.views.panes.applications import all_applications


class ScopePicker(Picker):
    def __init__(self, session: Session) -> None:
        self._session = session
        super().__init__("Look at", self._choices(session.known["app"]))
        self._poller = Poller(self, session, self.list.show_failure, retries=True)

    def on_mount(self) -> None:
        self._poller.start(partial(all_applications, self._session), self._add_applications)

    def matching(self, typed: str) -> list[Choice]:
        """Return the matching choices, or else a choice for the typed name itself.

        An application that has long been idle may be missing from the list.
        """
        found = super().matching(typed)
        name = typed.strip()
        return found or [self._choice(Scope((name,)), name, "not seen lately; with the unclaimed rows")]

    def _add_applications(self, answer: Answer[Application]) -> None:
        """Add the applications that were just read to the choices."""
        self._session.learn("app", (app.name for app in answer.rows))
        self.offer(self._choices(self._session.known["app"]))
        self.list.show_notice(notes_text(note for note in answer.notes if not note.footnote))

    def _choices(self, names: Iterable[str]) -> list[Choice]:
        return [
            self._choice(EVERYTHING, "All applications", ""),
            *(self._choice(Scope((name,)), name, "with the unclaimed rows") for name in sorted(names)),
            self._choice(Scope(()), "Unclaimed only", "rows that name no application"),
        ]

    def _choice(self, scope: Scope, label: str, hint: str) -> Choice:
        now = "now" if scope == self._session.scope else ""
        return Choice(label, hint, partial(self._session.go, routes.SetScope(scope)), now)
