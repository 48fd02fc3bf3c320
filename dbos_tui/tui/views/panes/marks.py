"""The workflows that are marked for a bulk action."""

from collections.abc import Callable
from functools import partial

from textual.widget import Widget

from dbos_tui.model.errors import InspectorError
from dbos_tui.model.workflow import Position, Workflow
from dbos_tui.tui.runtime.paging import Page, PageSource
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session

MOST_MARKS = 50_000


class Marks:
    """The marked workflows and their statuses. They are kept by ID, so they survive scrolling and
    refreshes.
    """

    def __init__(self, owner: Widget, session: Session, changed: Callable[[], object]) -> None:
        self.statuses: dict[str, str] = {}  # by ID
        self.by_hand = True
        self._session = session
        self._changed = changed
        self._poller = Poller(owner, session, self._fail, background=True)

    @property
    def busy(self) -> bool:
        return self._poller.busy

    def toggle(self, workflow: Workflow) -> None:
        if self.statuses.pop(workflow.id, None) is None:
            self.statuses[workflow.id] = workflow.status
        self._changed()

    def clear(self) -> None:
        self._poller.stop()
        self.statuses.clear()
        self.by_hand = True
        self._changed()

    def clear_if_bulk(self) -> None:
        """Clear marks that came from "mark all", which would mislead under another filter. Marks made by
        hand stay.
        """
        if not self.by_hand:
            self.clear()

    def mark_all(self, source: PageSource[Workflow, Position]) -> None:
        """Mark every workflow of a listing, reading it in the background. Past `MOST_MARKS`, mark none."""
        self.clear()
        self.by_hand = False
        self._read(source, None)

    def _read(self, source: PageSource[Workflow, Position], after: Position | None) -> None:
        self._poller.start(lambda db: source.page(db, after, True), partial(self._take, source))

    def _take(self, source: PageSource[Workflow, Position], page: Page[Workflow, Position]) -> None:
        self.statuses.update((row.id, row.status) for row in page.rows)
        if len(self.statuses) > MOST_MARKS:
            self.clear()
            self._session.warn(f"more than {MOST_MARKS:,} match; narrow the filter, or use the command line")
        elif page.reached:
            self._read(source, page.reached)
        self._changed()

    def _fail(self, error: InspectorError) -> None:
        self.clear()
        self._session.warn(f"nothing was marked: {error}")
