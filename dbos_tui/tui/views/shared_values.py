"""What the selected failures have in common. It is worked out only once the cursor rests on them."""

from collections.abc import Callable, Hashable

from textual.widget import Widget

from dbos_tui.api import Database
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.stats import Trait
from dbos_tui.present.stats import trait_sentence
from dbos_tui.reads.declaration import Answer
from dbos_tui.text.columns import Tone
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui import links
from dbos_tui.tui.kit.notes import Note
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.findings import in_words

LABEL = "In common"
REST_SECONDS = 0.15
TRAITS_SHOWN = 3


class SharedValues:
    def __init__(self, owner: Widget, session: Session, changed: Callable[[], object]) -> None:
        self._poller = Poller(owner, session, self._fail, retries=True, background=True)
        self._session, self._changed = session, changed
        self._about: Hashable = None
        self._notes: list[Note] = []

    def notes(self, key: Hashable, failures: int, find: Callable[[Database], Answer[Trait]]) -> list[Note]:
        """What is known so far. `find` runs for a new key, and again as the failures double."""
        about = key, failures.bit_length(), self._session.scope
        if about != self._about:
            self._about, self._notes = about, [Note(LABEL, "Looking…", Tone.MUTED)]
            self._poller.ask(find, self._show, delay=REST_SECONDS)
        return self._notes

    def forget(self) -> None:
        self._poller.stop()
        self._about = None

    def _show(self, answer: Answer[Trait]) -> None:
        traits = list(answer.rows)[:TRAITS_SHOWN]
        self._notes = [
            Note(
                "" if place else LABEL,
                trait_sentence(trait),
                Tone.PLAIN if place else Tone.WARN,
                links.Workflows(trait.filter) if trait.filter else None,
            )
            for place, trait in enumerate(traits)
        ]
        if caveats := in_words([note for note in answer.notes if not note.footnote]):
            self._notes.append(Note("" if traits else LABEL, caveats, Tone.MUTED))
        self._changed()

    def _fail(self, error: InspectorError) -> None:
        self._notes = [Note(LABEL, sentence(str(error)), Tone.WARN)]
        self._changed()
