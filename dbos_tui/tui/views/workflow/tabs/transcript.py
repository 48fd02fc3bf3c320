"""The tabs that show a run as a conversation."""

from textual.widget import Widget

from dbos_tui.tui.views.workflow.tabs.tab import Tab, TabContext
from dbos_tui.tui.views.workflow.turns import TurnTable


class TranscriptTab(Tab):
    name = "Transcript"

    def make_body(self) -> Widget:
        self._table = TurnTable(self.session)
        return self._table

    def label(self, shown: TabContext) -> str | None:
        return self.name if shown.inspection.is_agent_run else None

    def show(self, shown: TabContext) -> None:
        self._table.follow(shown.inspection.workflow)


class FollowTab(TranscriptTab):
    """Shows steps and stream text as a transcript, for a workflow that has streams but is not an agent
    run.
    """

    name = "Follow"

    def label(self, shown: TabContext) -> str | None:
        inspection = shown.inspection
        return self.name if inspection.detail.streams and not inspection.is_agent_run else None
