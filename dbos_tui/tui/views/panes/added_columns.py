"""The columns that the user added to the workflow list, which are decoded only for the rows on screen."""

from collections.abc import Mapping, Sequence
from functools import partial

from dbos_tui.api import Database
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.list_columns import INPUT, MOST_COLUMNS, FieldValue
from dbos_tui.model.stored import WHOLE_PAYLOAD_BYTES
from dbos_tui.model.workflow import Workflow
from dbos_tui.present.workflows.list_columns import list_columns
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session

READ_DELAY_SECONDS = 0.08  # so that a held key sends no queries
PREVIEW_FROM_WIDTH = 90  # a narrower list has no width to spare
PREVIEW_BYTES = 16_000
MOST_KEPT_ROWS = 500

_Version = tuple[str, str, int]


class AddedColumns:
    """Manages the workflow list's user-added columns, reading their values as rows come into view."""

    def __init__(self, table: RowTable[Workflow], session: Session) -> None:
        self.names = session.connection.preferences.columns
        self._table = table
        self._shows_matches = False
        self._values: dict[str, tuple[_Version, Mapping[str, FieldValue]]] = {}  # by ID
        self._asked: Sequence[_Version] = ()
        self._poller = Poller(table, session, self._fail)

    def show(self, *, shows_matches: bool) -> None:
        """Set the columns for a new list."""
        self._shows_matches = shows_matches
        columns = list_columns(
            self.names, self._values_of, shows_matches=shows_matches, preview=not self.names
        )
        self._table.set_columns(columns)

    def toggle(self, name: str) -> bool:
        """Add a column, or remove it if it is there. Return whether it is shown now."""
        others = tuple(each for each in self.names if each != name)
        self.names = others if name in self.names else (*others, name)[-MOST_COLUMNS:]
        self._poller.stop()
        self._values, self._asked = {}, ()
        self.show(shows_matches=self._shows_matches)
        self.read_visible()
        return name in self.names

    def read_visible(self) -> None:
        """Read the values of the rows on screen that are new, or have changed since they were read."""
        table = self._table
        if not self.names and table.room < PREVIEW_FROM_WIDTH:
            return
        on_screen = table.rows[table.top : table.bottom]
        rows = [row for row in on_screen if self._values.get(row.id, (None,))[0] != self._version(row)]
        if rows and (asked := list(map(self._version, rows))) != self._asked:
            self._asked = asked
            self._poller.start(
                partial(_read, rows, self.names), partial(self._take, asked), delay=READ_DELAY_SECONDS
            )

    def _version(self, row: Workflow) -> _Version:
        """Return a key that changes whenever the cached values of a row's added columns may be out of
        date.
        """
        return (row.id, row.status, row.updated_at) if self.names else (row.id, "", row.created_at)

    def _values_of(self, row: Workflow) -> Mapping[str, FieldValue]:
        return self._values[row.id][1] if row.id in self._values else {}

    def _take(self, asked: Sequence[_Version], found: Mapping[str, Mapping[str, FieldValue]]) -> None:
        table, self._asked = self._table, ()
        if len(self._values) > MOST_KEPT_ROWS:
            on_screen = (row.id for row in table.rows[table.top : table.bottom])
            self._values = {each: self._values[each] for each in on_screen if each in self._values}
        self._values |= {version[0]: (version, found[version[0]]) for version in asked}
        table.redraw()

    def _fail(self, error: InspectorError) -> None:
        self._asked = ()  # the list's next refresh asks again
        if self.names:
            self._table.show_failure(error)


def _read(
    rows: Sequence[Workflow], names: Sequence[str], db: Database
) -> Mapping[str, Mapping[str, FieldValue]]:
    from dbos_tui.reads.workflows.field_values import read_fields  # not imported at start-up

    return db.read(read_fields, rows, names or [INPUT], WHOLE_PAYLOAD_BYTES if names else PREVIEW_BYTES)
