"""A payload viewer that fetches and decodes stored values, and can load them whole or save them."""

from collections.abc import Callable, Iterator
from functools import partial

from dbos_tui import payloads
from dbos_tui.api import Database
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.values import Certainty
from dbos_tui.model.words import count_of
from dbos_tui.present.payloads.rendering import Outline, can_load, caption, outline
from dbos_tui.reads.workflows.detail import payload_chunks, with_full_text
from dbos_tui.text import units
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui import routes
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.runtime.memory import fix_mmap_threshold
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.payload_viewer import PayloadViewer

DEBOUNCE_SECONDS = 0.05


class StoredViewer(PayloadViewer):
    BINDINGS = [
        key("slash", "search", "search", "Search this payload", show=True),
        key("equals_sign", "filter", "filter", "List the workflows that hold this value", show=True),
        key(
            "C",
            "column",
            "column",
            "Show this part of the input, or the error, as a column of the list",
            show=True,
        ),
        key("L", "load", "load", "Load the whole of a large payload", show=True),
        key("s", "save", "save", "Save the payload to a file", show=True),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.file_stem = "payload"
        self.captioned: Callable[[], object] | None = None
        self._session = session
        self._stored: Stored | None = None
        self._poller = Poller(self, session, self._fail, retries=True, urgent=True)
        self._loading = Poller(self, session, self._fail, retries=True, background=True)

    @property
    def caption(self) -> str:
        """Return the format and size while the stored text shows, or if the format is only a guess."""
        payload = self.payload
        is_needed = payload and (self.selected_value() is None or payload.certainty is Certainty.GUESS)
        return caption(payload) if payload and is_needed else ""

    def action_raw(self) -> None:
        super().action_raw()
        if self.captioned:
            self.captioned()

    def show_stored(self, stored: Stored, ready: Outline | None = None) -> None:
        """Show a stored value, fetching and decoding it on a worker unless `ready` has it decoded."""
        if stored == self._stored:
            return
        self._forget()
        self._stored = stored
        if ready:
            self._show_outline(ready)
        else:
            self.show_message("Loading…")
            self._poller.start(partial(_outline, stored, False), self._show_outline, delay=DEBOUNCE_SECONDS)

    def show_nothing(self, why: str) -> None:
        """Cancel any read, and show a message in place of a value."""
        self._forget()
        self.show_message(why)

    def _forget(self) -> None:
        self._stored = None
        self._poller.stop()
        self._loading.stop()

    def _show_outline(self, ready: Outline) -> None:
        self.show(ready)
        if self.captioned:
            self.captioned()

    def _fail(self, error: InspectorError) -> None:
        self.show_message(f"{sentence(str(error))} Trying again.")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("search", "save", "load"):
            return self.payload is not None and (action != "load" or can_load(self.payload.stored))
        if action in ("filter", "column"):
            has_column = self._stored is not None and self._stored.slot in (Slot.INPUT, Slot.ERROR)
            return self.selected_value() is not None and (action == "filter" or has_column)
        return super().check_action(action, parameters)

    def action_search(self) -> None:
        def search(text: str) -> None:
            found = self.search(text)
            if text:
                matches = count_of(found, "match", "matches")
                self._session.say(
                    f"{matches}; n and N step through them" if found else f"No match for {text}"
                )

        self._session.go(routes.AskText("Search this value", search))

    def action_filter(self) -> None:
        from dbos_tui.present.payloads.row_paths import filter_for_row

        if self.payload and (selected := self.selected_value()):
            if text := filter_for_row(*selected, self.payload):
                self._session.go(routes.ListWorkflows(text))
            else:
                self._session.warn("move to a single value of up to 2,000 characters to filter by it")

    def action_column(self) -> None:
        from dbos_tui.present.payloads.row_paths import column_for_row

        if self.payload and (selected := self.selected_value()):
            if name := column_for_row(*selected, self.payload):
                self._session.go(routes.ToggleColumn(name))
            else:
                self._session.warn("move to a value to show it as a column")

    def action_load(self) -> None:
        if stored := self._stored:
            self.show_message(f"Loading {units.size(stored.size)}…")
            self._loading.start(partial(_outline, stored, True), self._show_outline)

    def action_save(self) -> None:
        def chunks(db: Database) -> Iterator[bytes]:
            assert stored
            return (chunk.encode(errors="surrogateescape") for chunk in db.read(payload_chunks, stored))

        if stored := self._stored:
            self._session.go(routes.AskSave("Save the value as stored", self.file_stem, chunks))


def _outline(stored: Stored, whole: bool, db: Database) -> Outline:
    """Fetch a stored value (all of a large one if `whole`), decode it, and lay it out for the viewer."""
    if whole:
        fix_mmap_threshold()
    return outline(payloads.decode(db.read(with_full_text, stored, whole=whole)))
