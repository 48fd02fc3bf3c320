"""The picker of what the statistics are grouped by."""

from collections.abc import Callable
from functools import partial

from dbos_tui.model.filters import Filter
from dbos_tui.model.words import count_of
from dbos_tui.reads.declaration import Answer
from dbos_tui.reads.stats.by_value import field_choices
from dbos_tui.reads.stats.model import GROUPINGS, FieldChoice, stored_field
from dbos_tui.tui.kit.picker import Choice, Picker
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session


class GroupingPicker(Picker):
    """Offers the fixed groupings, and the attributes and inputs that the filter's workflows have."""

    def __init__(
        self, session: Session, query: Filter, current: str, chosen: Callable[[str], object]
    ) -> None:
        self._query, self._current, self._chosen = query, current, chosen
        super().__init__("Group by", [self._choice(by, "") for by in GROUPINGS])
        self.list.empty = "Looking for attributes and inputs…"
        self._poller = Poller(self, session, self.list.show_failure, retries=True)

    def on_mount(self) -> None:
        self._poller.start(lambda db: db.read(field_choices, self._query), self._add_fields)

    def matching(self, typed: str) -> list[Choice]:
        """Return the matching choices, then the typed field itself, which a sample may have missed."""
        found, by = super().matching(typed), typed.strip()
        is_new = stored_field(by) and all(choice.label != by for choice in found)
        return [*found, self._choice(by, "as typed")] if is_new else found

    def _add_fields(self, answer: Answer[FieldChoice]) -> None:
        self.list.empty = "Nothing matches. Type attr.KEY for an attribute, or arg.PATH for an input."
        self.offer([*self.choices, *(self._choice(each.by, _hint(each)) for each in answer.rows)])

    def _choice(self, by: str, hint: str) -> Choice:
        return Choice(by, hint, partial(self._chosen, by), "now" if by == self._current else "")


def _hint(choice: FieldChoice) -> str:
    place = "an attribute" if choice.by.startswith("attr.") else "in the input"
    return f"{place}, {count_of(choice.values, 'value')} seen"
