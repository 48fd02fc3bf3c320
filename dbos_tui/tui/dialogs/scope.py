"""Chooses the applications to look at."""

from collections.abc import Iterable
from functools import partial

from dbos_tui.model.scope import EVERYTHING, Scope
from dbos_tui.reads.applications import applications
from dbos_tui.reads.session import Inspector
from dbos_tui.tui import links
from dbos_tui.tui.kit.picker import Choice, Picker
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session


class ScopePicker(Picker):
    def __init__(self, session: Session) -> None:
        self._session = session
        super().__init__("Look at", self._choices(session.known["app"]))
        self._poller = Poller(self, session, self.list.show_failure)

    def on_mount(self) -> None:
        samples = list(self._session.samples.values())

        def names(inspector: Inspector) -> list[str | None]:
            inspector.scope = EVERYTHING
            return [each.name for each in applications(inspector, samples)]

        self._poller.start(names, self._learn)

    def matching(self, typed: str) -> list[Choice]:
        """An application that has been quiet for long may be unknown to the list."""
        found = super().matching(typed)
        name = typed.strip()
        return found or [self._choice(Scope((name,)), name, "not seen lately; with the unclaimed rows")]

    def _learn(self, names: list[str | None]) -> None:
        self._session.learn("app", names)
        self.offer(self._choices(self._session.known["app"]))

    def _choices(self, names: Iterable[str]) -> list[Choice]:
        return [
            self._choice(EVERYTHING, "All applications", ""),
            *(self._choice(Scope((name,)), name, "with the unclaimed rows") for name in sorted(names)),
            self._choice(Scope(()), "Unclaimed only", "rows that name no application"),
        ]

    def _choice(self, scope: Scope, label: str, hint: str) -> Choice:
        now = "now" if scope == self._session.scope else ""
        return Choice(label, hint, partial(self._session.go, links.LookAt(scope)), now)
