"""The base classes of the tabs in the details panel."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from textual.widget import Widget

from dbos_tui.model.diagnosis import Verdict
from dbos_tui.present.workflows.steps import StepLine
from dbos_tui.tui.kit.notes import Notes, Paragraph
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.stored_viewer import StoredViewer
from dbos_tui.tui.views.workflow.inspection import LoadedWorkflow

if TYPE_CHECKING:
    from dbos_tui.tui.views.workflow.replaying import WorkflowReplay  # imported only by a replay


class TabContext(NamedTuple):
    """The workflow, verdict and step that a tab is asked to show."""

    inspection: LoadedWorkflow
    verdict: Verdict | str  # or why there is none
    step: StepLine | None  # under the cursor, once the person has asked for it
    replay: "WorkflowReplay | None" = None
    said: str = ""  # what the headline shows in full


class Tab:
    """One tab of the details panel."""

    name: str

    def __init__(self, session: Session, viewer: StoredViewer, notes: Notes) -> None:
        self.session, self.viewer, self.notes = session, viewer, notes
        self.body = self.make_body()

    def make_body(self) -> Widget:
        """Return the tab's widget. Use the shared viewer or notes if possible, since each widget slows
        the start.
        """
        return self.viewer

    def label(self, shown: TabContext) -> str | None:
        """Return the tab's label, or None if this workflow has no such tab."""
        return self.name

    def show(self, shown: TabContext) -> None:
        """Fill the tab's widget. This is called whenever the tab is visible and anything may have changed."""
        raise NotImplementedError


class NotesTab(Tab):
    """A tab that shows the notes that `lines` returns."""

    def make_body(self) -> Widget:
        return self.notes

    def lines(self, shown: TabContext) -> Iterable[Paragraph]:
        raise NotImplementedError

    def show(self, shown: TabContext) -> None:
        self.notes.show_notes(self.lines(shown))
