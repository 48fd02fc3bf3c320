"""Reads details of the selected row that would cost too much to read for every row."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Generic

from textual.widget import Widget

from dbos_tui.api import Database
from dbos_tui.model.errors import InspectorError
from dbos_tui.reads.declaration import AnswerT
from dbos_tui.text.columns import Tone
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui.kit.notes import Paragraph
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.wording import without_flags

DEBOUNCE_SECONDS = 0.1  # so that a held key sends no queries


class RowDetails(Generic[AnswerT]):
    """Reads and caches extra details for one row at a time, and calls `changed` when they arrive."""

    def __init__(
        self, owner: Widget, session: Session, changed: Callable[[], object], every: float = 0
    ) -> None:
        """Set up the reader. It refreshes each `every` seconds, or with 0 reads once in the background."""
        self._session, self._changed = session, changed
        self._cached_key: Hashable = None
        self._answer: AnswerT | None = None
        self.failure: str | None = None
        self._start: Callable[..., object] = lambda: None
        repeat = (lambda: self._start()) if every else None
        self._poller = Poller(
            owner, session, self._fail, repeat=repeat, retries=not every, background=not every
        )
        self._poller.min_interval = every

    def at(self, key: Hashable, read: Callable[[Database], AnswerT]) -> AnswerT | None:
        """Return the details for `key`, or None until they arrive. A new key or scope starts `read`."""
        if self._cached_key != (key, self._session.scope):
            self.forget()
            self._cached_key = key, self._session.scope
            self._start = partial(self._poller.start, read, self._take)
            self._start(delay=DEBOUNCE_SECONDS)
        return self._answer

    def forget(self) -> None:
        self._poller.stop()
        self._cached_key = self._answer = self.failure = None
        self._start = lambda: None

    def caveats(self) -> list[Paragraph]:
        """Return notes on why the details could not be read, or on what they leave out."""
        if self.failure:
            return [Paragraph("", f"The details could not be read: {self.failure}", Tone.BAD)]
        notes = self._answer.notes if self._answer else ()
        return [Paragraph("", sentence(without_flags(note.text)), Tone.MUTED) for note in notes]

    def _take(self, answer: AnswerT) -> None:
        self._answer, self.failure = answer, None
        self._changed()

    def _fail(self, error: InspectorError) -> None:
        self._answer, self.failure = None, without_flags(str(error))
        self._changed()
