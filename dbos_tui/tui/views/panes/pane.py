"""The base class of the panes."""

from typing import Any

from textual.widget import Widget

from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.selection import HasSelection


class Pane(Widget, HasSelection):
    """One tab of the main screen."""

    table: RowTable[Any]

    @property
    def entry(self) -> Widget:
        """Return the widget that gets the focus when the pane is shown."""
        return self.table

    def on_mount(self) -> None:
        if self.display:
            self.screen.set_focus(self.entry)

    def scope_changed(self) -> None:
        raise NotImplementedError

    def seek(self, row_key: str) -> None:
        """Put the cursor on the row with this key."""
        self.table.go_to_key(row_key)

    def go_back(self) -> bool:
        """Handle Esc. Return False if this pane has nothing to go back from."""
        if self.screen.focused is self.entry:
            return False
        self.screen.set_focus(self.entry)
        return True
