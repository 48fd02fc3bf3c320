"""Lets one panel fill the screen."""

from textual.widget import Widget

from dbos_tui.tui.kit.panel import Panel


class Zoom:
    """Hides all panels but one, and remembers which to show again."""

    def __init__(self) -> None:
        self.panel: Panel | None = None
        self._hidden: list[Widget] = []

    def into(self, focused: Widget | None) -> None:
        """Enlarge the panel that contains the focused widget, and hide the others."""
        path = [node for node in focused.ancestors_with_self if isinstance(node, Widget)] if focused else []
        self.panel = next((node for node in path if isinstance(node, Panel)), None)
        if self.panel:
            beside = (each for node in path[path.index(self.panel) : -1] for each in node.siblings)
            self._hidden = [
                each for each in beside if each.display and (isinstance(each, Panel) or each.query(Panel))
            ]
            self._show_others(False)

    def out(self) -> bool:
        """Show the hidden panels again. Return False if nothing was zoomed."""
        zoomed = self.panel is not None
        self._show_others(True)
        self.panel, self._hidden = None, []
        return zoomed

    def _show_others(self, shown: bool) -> None:
        for each in self._hidden:
            each.display = shown
        if self.panel:
            self.panel.zoom(not shown)
