"""One stored value on the whole screen."""

from dbos_tui.model.stored import Stored
from dbos_tui.text.columns import Tone
from dbos_tui.tui.kit.bar import Piece
from dbos_tui.tui.kit.panel import Panel
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.screen import FullScreen
from dbos_tui.tui.views.stored_viewer import StoredViewer


class ValueScreen(FullScreen):
    def __init__(self, session: Session, title: str, stored: Stored, file_stem: str) -> None:
        self.crumb, self._stored = title, stored
        self._viewer = StoredViewer(session)
        self._viewer.file_stem, self._viewer.captioned = file_stem, self._update_title
        self._panel = Panel(self._viewer)
        self._viewer.needs = self._panel.limit
        super().__init__(session, self._panel, focus=self._viewer)

    def on_mount(self) -> None:
        self._viewer.show_stored(self._stored)
        self._update_title()

    def _update_title(self) -> None:
        caption = self._viewer.caption
        self._panel.set_title("Value", "", [Piece(caption, Tone.MUTED)] if caption else [])
