"""The dialog for typing a filter."""

from collections.abc import Callable
from functools import partial

from dbos_tui.model.filter_completion import SAVED, complete
from dbos_tui.model.filters import Filter, FilterError, parse_filter
from dbos_tui.text.columns import Tone
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui.kit.dialog import CLOSE, Dialog
from dbos_tui.tui.kit.field import StatusText, TextField
from dbos_tui.tui.kit.keybar import Hint
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.picker import Choice, ChoiceList
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.wording import without_flags

ROWS = 10
RECENT = 4
USED_BEFORE = "used before"
EXAMPLE = "An ID, or terms such as status:error since:1h"
_HINTS = (Hint("enter", "apply"), Hint("tab", "complete"), Hint("ctrl+u", "clear"), CLOSE)


class FilterDialog(Dialog):
    """Asks for a filter, with completions and history. Passes a valid one to `chosen`, or shows the
    mistake.
    """

    BINDINGS = [
        key("down", "move(1)", "down", "Move down the completions"),
        key("up", "move(-1)", "up", "Move up the completions"),
        key("tab", "complete", "complete", "Take the completion under the cursor"),
    ]

    def __init__(self, session: Session, title: str, text: str, chosen: Callable[[Filter], object]) -> None:
        self._chosen = chosen
        self._session = session
        self._field = TextField(f"{text} " if text else "", EXAMPLE, changed=self._suggest)
        self._mistake = StatusText()
        self._list = ChoiceList("Enter applies the filter.")
        self._list.opened = lambda choice: choice.pick()
        super().__init__(title, _HINTS, self._field, self._mistake, self._list)
        self._id_lookup = Poller(self, session, lambda _: None, urgent=True)
        self._browsing = False  # the arrows chose a completion, so Enter takes it

    def on_mount(self) -> None:
        self._suggest()

    def _suggest(self) -> None:
        """List the completions and earlier filters that match the text typed so far."""
        self._id_lookup.stop()
        preferences, text = self._session.preferences, self._field.value
        earlier = [each for each in preferences.remembered.filter_history if each.startswith(text)]
        recent = [
            Choice(each, USED_BEFORE, partial(self._field.put, each))
            for each in earlier[:RECENT]
            if each != text.strip()
        ]
        known = {key: list(values) for key, values in self._session.known.items()}
        known[SAVED] = list(preferences.config.filters)
        found = [
            Choice(each.label, without_flags(each.hint), partial(self._field.put, each.text))
            for each in complete(text, known)
        ]
        self._browsing, self._list.display = False, True
        self._mistake.say("")
        self._list.clear()
        self._list.show(found + recent if text.strip() else recent + found)
        self._list.make_room_for(min(len(self._list.rows), ROWS))

    def action_move(self, rows: int) -> None:
        self._list.action_move(rows)
        self._browsing = bool(self._list.rows)

    def action_complete(self) -> None:
        self._list.action_open()

    def action_accept(self) -> None:
        if self._browsing and (choice := self._list.row):
            choice.pick()
            if choice.hint != USED_BEFORE:  # a completion is only part of a filter
                return
        text, saved = self._field.value.strip(), self._session.preferences.config.filters
        try:
            self._apply(parse_filter(text, saved))
        except FilterError as mistake:
            self._mistake.say(sentence(without_flags(str(mistake))), Tone.BAD)
            self._list.display = False
            # Text that is not a valid filter is still accepted if it is a workflow ID.
            self._id_lookup.start(lambda db: db.filter(text), self._apply)

    def _apply(self, query: Filter) -> None:
        if query.text:
            self._session.preferences.remembered.add_filter(query.text)
        self.app.pop_screen()
        self._chosen(query)
