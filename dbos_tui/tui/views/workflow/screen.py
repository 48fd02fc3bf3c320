"""One workflow on the whole screen."""

from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.screen import FullScreen
from dbos_tui.tui.views.workflow.view import WorkflowView


class WorkflowScreen(FullScreen):
    def __init__(
        self, session: Session, workflow_id: str, tab: str | None = None, *, replays: bool = False
    ) -> None:
        self.workflow_id, self._replays, self.crumb = workflow_id, replays, workflow_id
        self.view = WorkflowView(session, titled=True)
        if tab:
            self.view.details.choose(tab)
        super().__init__(session, self.view, focus=self.view.steps)
        self.view.state_changed = self.breadcrumbs.set_notes

    def on_mount(self) -> None:
        self.view.follow(self.workflow_id, at_once=True)
        if self._replays:
            self.view.replay()

    def action_replay(self) -> None:
        self.view.replay()

    def action_back(self) -> None:
        if self.focused is self.view.steps:
            super().action_back()
        else:
            self.set_focus(self.view.steps)
