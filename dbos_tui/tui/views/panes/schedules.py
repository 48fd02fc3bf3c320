"""Pane 4: schedules, when they fire next and how their last runs went."""

from collections.abc import Iterable, Iterator

from dbos_tui.model.periods import filter_of, term_of
from dbos_tui.model.resources import MissedTicks, ScheduleOutlook
from dbos_tui.model.times import round_span
from dbos_tui.present.payloads.rendering import one_line
from dbos_tui.present.schedules import GAP_GLYPH, SCHEDULE_COLUMNS, missed_count, runs_and_gaps, zone_label
from dbos_tui.present.tables import owner_label, status_label
from dbos_tui.reads.schedules.listing import SCHEDULES
from dbos_tui.reads.timeline.model import EventKind, Subject
from dbos_tui.reads.timeline.read import DEFAULT_PERIOD
from dbos_tui.reads.timeline.watch import Window
from dbos_tui.text.columns import Tone
from dbos_tui.tui import routes
from dbos_tui.tui.kit.notes import Paragraph
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import CursorSelection
from dbos_tui.tui.views.chart_panel import ChartRequest
from dbos_tui.tui.views.panes.resource_pane import ResourcePane

CONTEXT_CELLS = 200
CHARTED_TIMES_LAST_RUNS = 3


class SchedulesPane(ResourcePane[ScheduleOutlook]):
    READ, FILTER_KEY = SCHEDULES, "schedule"
    HAS_CHART = True
    EMPTY_ADVICE = "Press n to create one."

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Schedules", SCHEDULE_COLUMNS, lambda row: row.schedule.name)

    def describe(self, row: ScheduleOutlook) -> tuple[str, Iterable[Paragraph]]:
        return row.schedule.name, self._notes(row)

    def _notes(self, row: ScheduleOutlook) -> Iterator[Paragraph]:
        schedule, clock = row.schedule, self.session.clock()
        meaning = row.problem or row.in_words
        when = f"{schedule.cron}{f' · {meaning}' if meaning else ''} · {zone_label(row).text}"
        yield Paragraph("When", when, Tone.BAD if row.problem else Tone.PLAIN)
        if row.next_run is not None:
            yield Paragraph("Next run", f"expected {clock.full(row.next_run)}")
        elif schedule.paused:
            yield Paragraph("Next run", "None while it is paused. p resumes it.")
        runs = ".".join(filter(None, (schedule.class_name, schedule.workflow_name)))
        queue = f", on queue {schedule.queue}" if schedule.queue else ""
        yield Paragraph("Workflow", f"{runs} of {owner_label(schedule.app).text}{queue}")
        if row.context:
            show = routes.ShowValue(
                f"context of {schedule.name}", row.context.stored, f"{schedule.name}.context"
            )
            yield Paragraph("Context", one_line(row.context, CONTEXT_CELLS), open=show)
        if schedule.automatic_backfill:
            yield Paragraph("Missed ticks", "are backfilled automatically")
        for index, run in enumerate(runs_and_gaps(row)):
            if isinstance(run, MissedTicks):
                text = f"{GAP_GLYPH} {missed_count([run])} missed, from {clock.full(run.first)}. b backfills."
                yield Paragraph("", text, Tone.WARN)
                continue
            label, tone = status_label(run.status)
            text = f"{label}  {clock.full(run.created_at)}"
            yield Paragraph("" if index else "Last runs", text, tone, routes.ShowWorkflow(run.id), run.id)

    def chart_row(self, row: ScheduleOutlook) -> None:
        name, now = row.schedule.name, self.session.clock().now
        kinds = frozenset({EventKind.MISSED_TICKS})
        subject = Subject(filter_of([term_of("schedule", name)]), schedule=name, kinds=kinds)
        age = now - min((run.created_at for run in row.schedule.runs), default=now)
        length = max(round_span(CHARTED_TIMES_LAST_RUNS * age), DEFAULT_PERIOD)
        self.chart.show(ChartRequest("Runs", subject, Window(length)))

    def selected(self) -> CursorSelection:
        row = self.table.row
        if row is None:
            return CursorSelection("schedule", command=("schedule list",))
        return CursorSelection(
            "schedule",
            row.schedule.name,
            hidden_verbs=frozenset({"pause" if row.schedule.paused else "resume"}),
            command=("schedule list",),
            facts=[
                ("Schedule", f"{row.schedule.name} ({row.schedule.status})"),
                *((note.label, note.text) for note in self.notes.notes if note.label not in ("", "Context")),
            ],
        )
