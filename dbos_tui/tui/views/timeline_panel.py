"""The timeline at the top of Problems."""

from dbos_tui.reads.timeline.failure_events import failure_events, unread_failures
from dbos_tui.reads.timeline.model import Subject, Timeline
from dbos_tui.reads.timeline.read import with_events
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.chart_panel import ChartPanel, ChartRequest
from dbos_tui.tui.views.panes.problem_feed import ProblemFeed


class TimelinePanel(ChartPanel):
    """Charts all workflows in scope over time. It reuses the ProblemFeed's failures instead of reading
    them.
    """

    def __init__(self, session: Session, feed: ProblemFeed) -> None:
        super().__init__(session, id="timeline")
        self._feed = feed

    def on_mount(self) -> None:
        self._feed.watchers.append(self.redraw)
        self.show(ChartRequest("Timeline", Subject()))

    def completed(self, timeline: Timeline) -> Timeline:
        if self._feed.found is None:
            return timeline
        failures = self._feed.found.failures
        events, _ = failure_events(timeline, failures)
        return with_events(timeline, events, unread_failures(timeline, failures, self.session.clock(), "M"))
