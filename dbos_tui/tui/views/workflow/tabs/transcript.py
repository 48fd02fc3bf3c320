"""The tabs that show a run as a conversation."""

from textual.widget import Widget

from dbos_tui.tui.views.workflow.tabs.tab import Shown, Tab
from dbos_tui.tui.views.workflow.turns import TurnTable


class TranscriptTab(Tab):
    name = "Transcript"

    def make_body(self) -> Widget:
        self._table = TurnTable(self.session)
        return self._table

    def label(self, shown: Shown) -> str | None:
        return self.name if shown.inspection.is_agent_run else None

    def show(self, shown: Shown) -> None:
        self._table.follow(shown.inspection.workflow)


class FollowTab(TranscriptTab):
    """The same view of steps and joined text, where no agent writes the stream."""

    name = "Follow"

    def label(self, shown: Shown) -> str | None:
        inspection = shown.inspection
        return self.name if inspection.detail.streams and not inspection.is_agent_run else None
