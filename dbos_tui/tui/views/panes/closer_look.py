"""A second read about the selected row of a pane, too dear to make for every row."""

from collections.abc import Callable
from typing import Generic, TypeVar

from textual.widget import Widget

from dbos_tui.api import Database
from dbos_tui.model.errors import InspectorError
from dbos_tui.reads.declaration import AnswerT
from dbos_tui.text.columns import Tone
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui.kit.notes import Note
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session

KeyT = TypeVar("KeyT")

REST_SECONDS = 0.1  # a held key asks nothing


class CloserLook(Generic[KeyT, AnswerT]):
    def __init__(
        self,
        owner: Widget,
        session: Session,
        read: Callable[[Database, KeyT], AnswerT],
        changed: Callable[[], object],
        refresh_seconds: float,
    ) -> None:
        self._read, self._changed = read, changed
        self._keys: tuple[KeyT, ...] = ()  # the one asked about, which may itself be None
        self._answer: AnswerT | None = None
        self._failure: str | None = None
        self._poller = Poller(owner, session, self._fail, repeat=self.refresh)
        self._poller.least_wait = refresh_seconds

    def at(self, key: KeyT) -> AnswerT | None:
        """None until it has been read."""
        if self._keys != (key,):
            self.forget()
            self._keys = (key,)
            self.refresh(REST_SECONDS)
        return self._answer

    def refresh(self, delay: float = 0) -> None:
        if keys := self._keys:
            self._poller.ask(lambda db: self._read(db, keys[0]), self._take, delay=delay)

    def forget(self) -> None:
        self._poller.stop()
        self._keys, self._answer, self._failure = (), None, None

    def caveats(self) -> list[Note]:
        if self._failure:
            return [Note("", f"The rest could not be read: {self._failure}", Tone.BAD)]
        notes = self._answer.notes if self._answer else ()
        return [Note("", sentence(note.text), Tone.MUTED) for note in notes]

    def _take(self, answer: AnswerT) -> None:
        self._answer, self._failure = answer, None
        self._changed()

    def _fail(self, error: InspectorError) -> None:
        self._answer, self._failure = None, str(error)
        self._changed()
