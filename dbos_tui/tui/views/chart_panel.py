"""A panel that polls a timeline and shows it as a chart."""

from dataclasses import dataclass, field
from functools import partial

from textual.content import Content

from dbos_tui.api import Database
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.notes import NoteKind
from dbos_tui.model.scope import Scope
from dbos_tui.model.times import DAY, HOUR, MINUTE, span
from dbos_tui.reads.timeline.model import Subject, Timeline
from dbos_tui.reads.timeline.present import chart_of, filter_behind, mark_of
from dbos_tui.reads.timeline.watch import TimelineWatch, Window
from dbos_tui.text.chart import Mark, legend
from dbos_tui.text.columns import Tone
from dbos_tui.text.safe import safe
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui import routes
from dbos_tui.tui.kit.bar import Piece
from dbos_tui.tui.kit.chart import ChartView, Item
from dbos_tui.tui.kit.panel import Panel
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views.wording import without_flags

REFRESH_SECONDS = 10
DEBOUNCE_SECONDS = 0.15  # so that a held key sends no queries
ZOOM_LENGTHS = (MINUTE, 5 * MINUTE, 30 * MINUTE, 2 * HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY)


@dataclass(frozen=True)
class ChartRequest:
    """What a chart panel is to show."""

    title: str
    subject: Subject
    window: Window = field(default_factory=Window)
    scope: Scope | None = None  # in place of the session's


class ChartPanel(Panel):
    """Shows the timeline of one request. It reads only while it is on screen."""

    def __init__(self, session: Session, id: str = "chart") -> None:
        self.view = ChartView(session.clock)
        super().__init__(self.view, id=id)
        self.session = session
        self.timeline: Timeline | None = None
        self._request: ChartRequest | None = None
        self._watch: TimelineWatch | None = None
        self._depth_now: int | None = None
        self._depth_when_read: int | None = None
        self._poller = Poller(self, session, self._fail, repeat=self._read, background=True)
        self._poller.min_interval = REFRESH_SECONDS
        self.view.opened, self.view.zoomed = self._open, self._zoom

    def show(self, request: ChartRequest | None, depth_now: int | None = None) -> None:
        """Show the chart for this request, or none. For a queue, `depth_now` is how many workflows wait
        in it now.
        """
        self._depth_now = depth_now
        if request != self._request:
            self._request = request
            self.view.reset_cursor()
            self._look_at(request.window if request else Window())
        elif self.timeline:
            self.redraw()

    def scope_changed(self) -> None:
        self._look_at(self._request.window if self._request else Window())

    def completed(self, timeline: Timeline) -> Timeline:
        """Return the timeline to draw. Subclasses override this to add events that were read elsewhere."""
        return timeline

    def _look_at(self, window: Window) -> None:
        self._poller.stop()
        self.timeline = None
        self._watch = TimelineWatch(self._request.subject, window) if self._request else None
        self.set_title(self._request.title if self._request else "")
        self.view.show_message("Loading…" if self._request else "")
        self._poller.expire()

    def _read(self) -> None:
        if self._request and self._watch:
            work = partial(_read, self._watch, self._request.scope)
            self._poller.start(work, self._take, delay=0 if self.timeline else DEBOUNCE_SECONDS)

    def _take(self, timeline: Timeline) -> None:
        if (
            not self.timeline
            or timeline.until != self.timeline.until
            or timeline.later != self.timeline.later
        ):
            self._depth_when_read = self._depth_now
        self.timeline = timeline
        self.redraw()

    def _fail(self, error: InspectorError) -> None:
        self.timeline = None
        self.view.show_message(f"The chart could not be read: {error}", Tone.BAD)

    def redraw(self) -> None:
        if self.timeline is None or self._request is None:
            return
        timeline, clock = self.completed(self.timeline), self.session.clock()
        chart = chart_of(timeline, self._depth_when_read)
        length = span(round((timeline.until - timeline.since) / MINUTE) * MINUTE)
        period = f"last {length}" if self._follows(timeline) else f"{length} to {clock.short(timeline.until)}"
        about = [period, f"per {span(timeline.width)}", *["sampled"] * timeline.is_sampled]
        limits = [without_flags(note.text) for note in timeline.notes if note.kind is not NoteKind.SAMPLED]
        keys = [Piece(each.text, each.tone, shrinks=True) for each in legend(chart)]
        self.set_title(self._request.title, " · ".join(about), keys)
        self.view.border_subtitle = Content(safe("; ".join(limits)))
        if timeline.active or timeline.events or self._depth_when_read:
            self.view.show(chart)
        else:
            where = " in the sample" * timeline.is_sampled
            self.view.show_message(
                sentence(f"no workflow{where} started or ended then; - here looks further back")
            )

    def _follows(self, timeline: Timeline) -> bool:
        return self.session.clock().now - timeline.until <= max(timeline.width, MINUTE)

    def _open(self, interval: int, item: Item) -> None:
        if self.timeline is None or self._request is None:
            return
        timeline = self.completed(self.timeline)
        if isinstance(item, Mark):
            text = next((each.filter for each in timeline.events if mark_of(each) == item), "")
        else:
            text = filter_behind(timeline, timeline.buckets[interval], item.name)
        if self._request.scope not in (None, self.session.scope):
            self.session.go(routes.SetScope(self._request.scope))
        self.session.go(routes.ListWorkflows(text))

    def _zoom(self, closer: bool, time: int | None) -> None:
        """Zoom in (`closer`) or out by one level, centred on `time`, or keeping the chart's end if that
        is None.
        """
        if (timeline := self.timeline) is None:
            return
        length, now = timeline.until - timeline.since, self.session.clock().now
        shorter = (each for each in reversed(ZOOM_LENGTHS) if each < length * 0.8)
        longer = (each for each in ZOOM_LENGTHS if each > length * 1.2)
        if wanted := next(shorter if closer else longer, None):
            until = timeline.until if time is None else time + wanted // 2
            follows = until >= now or (time is None and self._follows(timeline))
            self._look_at(Window(wanted, None if follows else until, fits=False))


def _read(watch: TimelineWatch, scope: Scope | None, db: Database) -> Timeline:
    db.scope = scope or db.scope
    return db.read(watch.read)
