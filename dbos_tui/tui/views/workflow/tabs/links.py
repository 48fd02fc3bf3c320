"""The tab of the configured URLs, to copy or to click."""

from rich.style import Style
from textual.strip import Strip
from textual.widget import Widget

from dbos_tui.text.columns import Column, Tone, Toned
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.views.workflow.tabs.tab import Tab, TabContext

_Link = tuple[str, str | None]  # a name, and its URL if this workflow has one
_NO_URL = Toned("This workflow lacks a value that the link needs, such as a trace ID.", Tone.MUTED)
_COLUMNS: tuple[Column[_Link], ...] = (
    Column("", lambda link, _: Toned(link[0], Tone.MUTED), least=8, most=20),
    Column("", lambda link, _: Toned(link[1], Tone.BUSY) if link[1] else _NO_URL, least=4, most=200),
)


class LinkTable(RowTable[_Link]):
    """A table whose rows are terminal hyperlinks (OSC 8). The terminal opens them, so nothing is run here."""

    BINDINGS = [key("enter", "open", "copy link", "Copy the link under the cursor", show=True)]

    def render_line(self, y: int) -> Strip:
        line, index = super().render_line(y), self.top + y
        url = self.rows[index][1] if index < len(self.rows) else None
        return line.apply_style(Style(link=url)) if url else line


class LinksTab(Tab):
    name = "Links"

    def make_body(self) -> Widget:
        self._templates = self.session.connection.preferences.links
        self._table = LinkTable(_COLUMNS, lambda link: link[0], empty="", header=False)
        self._table.opened = self._copy
        return self._table if self._templates else self.viewer

    def label(self, shown: TabContext) -> str | None:
        return self.name if self._templates else None

    def show(self, shown: TabContext) -> None:
        from dbos_tui.present.workflows.links import links_for  # the TUI starts sooner without it

        urls = links_for(shown.inspection.detail, self._templates, self.session.clock().now)
        self._table.show([(name, urls.get(name)) for name in self._templates])
        self._table.refresh()  # a URL can change in the part that is cut off

    def _copy(self, link: _Link) -> None:
        from dbos_tui.tui.views.clipboard import copy_text  # the TUI starts sooner without it

        name, url = link
        if url:
            copy_text(self.session, f"Link {name}", url)
