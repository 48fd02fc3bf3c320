"""A second read about the selected row of a pane, too dear to make for every row."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Generic

from textual.widget import Widget

from dbos_tui.api import Database
from dbos_tui.model.errors import InspectorError
from dbos_tui.reads.declaration import AnswerT
from dbos_tui.text.columns import Tone
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui.kit.notes import Note
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session

REST_SECONDS = 0.1  # a held key asks nothing


class CloserLook(Generic[AnswerT]):
    def __init__(
        self, owner: Widget, session: Session, changed: Callable[[], object], every: float = 0
    ) -> None:
        """It reads again `every` so many seconds. Without that it reads once, in the background."""
        self._session, self._changed = session, changed
        self._about: Hashable = None
        self._answer: AnswerT | None = None
        self.failure: str | None = None
        self._start: Callable[..., object] = lambda: None
        repeat = (lambda: self._start()) if every else None
        self._poller = Poller(
            owner, session, self._fail, repeat=repeat, retries=not every, background=not every
        )
        self._poller.least_wait = every

    def at(self, key: Hashable, read: Callable[[Database], AnswerT]) -> AnswerT | None:
        """None until it has been read."""
        if self._about != (key, self._session.scope):
            self.forget()
            self._about = key, self._session.scope
            self._start = partial(self._poller.start, read, self._take)
            self._start(delay=REST_SECONDS)
        return self._answer

    def forget(self) -> None:
        self._poller.stop()
        self._about = self._answer = self.failure = None
        self._start = lambda: None

    def caveats(self) -> list[Note]:
        if self.failure:
            return [Note("", f"The rest could not be read: {self.failure}", Tone.BAD)]
        notes = self._answer.notes if self._answer else ()
        return [Note("", sentence(note.text), Tone.MUTED) for note in notes]

    def _take(self, answer: AnswerT) -> None:
        self._answer, self.failure = answer, None
        self._changed()

    def _fail(self, error: InspectorError) -> None:
        self._answer, self.failure = None, str(error)
        self._changed()
