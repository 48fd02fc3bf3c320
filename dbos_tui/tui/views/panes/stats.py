"""Pane 6: counts, durations and failure rates, and how they changed between versions or periods."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from dbos_tui.api import Database
from dbos_tui.model.errors import Unsupported
from dbos_tui.model.filters import Filter, Term
from dbos_tui.model.notes import unavailable
from dbos_tui.model.periods import filter_of, period_of, term_of
from dbos_tui.model.times import MINUTE
from dbos_tui.reads.declaration import Answer
from dbos_tui.reads.stats.baselines import Baseline, FilterPair, with_previous_period, with_previous_version
from dbos_tui.reads.stats.contrast import contrast
from dbos_tui.reads.stats.model import StatsRow, Trait, stored_field
from dbos_tui.reads.stats.present import figure_facts, key_label, stats_columns
from dbos_tui.reads.stats.read import STATS, with_period
from dbos_tui.reads.stats.sample import terms_for_key
from dbos_tui.reads.timeline.model import ONLY_DEPLOYS, Detail, Subject
from dbos_tui.reads.timeline.read import DEFAULT_PERIOD, without_period
from dbos_tui.reads.timeline.watch import Window
from dbos_tui.reads.workflows.listing import NO_FILTER
from dbos_tui.text.columns import Tone
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui import routes
from dbos_tui.tui.kit.bar import Piece
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.notes import Paragraph
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import CursorSelection
from dbos_tui.tui.views.chart_panel import ChartRequest
from dbos_tui.tui.views.failure_traits import common_trait_notes
from dbos_tui.tui.views.panes.grouping_picker import GroupingPicker
from dbos_tui.tui.views.panes.resource_pane import ResourcePane
from dbos_tui.tui.views.panes.row_details import RowDetails

REFRESH_SECONDS = 10
# A read covers the whole period, so the pause after it is this many times as long.
PAUSE_FACTOR = 500
_NOTHING_YET = FilterPair(NO_FILTER)


@dataclass(frozen=True)
class _View:
    query: Filter = NO_FILTER
    by: str = "name"


@dataclass
class _Figures(Answer[StatsRow]):
    comparison: FilterPair = _NOTHING_YET
    read_at: int = 0
    seconds: float = 0


class StatsPane(ResourcePane[StatsRow]):
    BINDINGS = [
        key("slash", "filter", "filter", "Choose the workflows and the period of the statistics", show=True),
        key("b", "regroup", "group by", "Group by name, step, version, an attribute or an input", show=True),
        key("v", "compare(True)", "versions", "Compare the latest version with the one before", show=True),
        key("p", "compare(False)", "periods", "Compare this period with the one before", show=True),
    ]
    HAS_CHART = True
    EMPTY_ADVICE = "Press / to change the filter."

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Stats", stats_columns("name"), _row_key)
        self.poller = Poller(self, session, self.table.show_failure, repeat=self.load, background=True)
        self._view = _View()
        self._baseline: Baseline | None = None
        self._earlier_views: list[tuple[_View, str]] = []  # for Esc, each with its selected row
        self._shown = _Figures([])
        self._shared = RowDetails[Answer[Trait]](self, session, self.redraw)

    def load(self) -> None:
        self.poller.start(partial(_read, self._view, self._baseline), self._show)

    def _show(self, answer: _Figures) -> None:
        self._shown = answer
        self.poller.min_interval = max(REFRESH_SECONDS, PAUSE_FACTOR * answer.seconds)
        if not stored_field(self._view.by):
            self.session.learn(self._view.by, (row.key for row in answer.rows))
        self.table.set_columns(stats_columns(self._view.by, compares=answer.comparison.against is not None))
        self.show_answer(answer)
        if answer.empty and not answer.rows:
            self.table.empty = f"{sentence(answer.empty)} {self.EMPTY_ADVICE}"
            self.table.redraw()

    def _switch_view(self, view: _View, row_key: str | None = None) -> None:
        """Switch to another filter or grouping and read it, optionally with the cursor on a row."""
        self._view, self._shown = view, _Figures([])
        self.table.clear("Loading…")
        if row_key is not None:
            self.seek(row_key)
        self.screen.set_focus(self.table)
        self.redraw()
        self.load()

    def scope_changed(self) -> None:
        self._shown = _Figures([])
        super().scope_changed()

    def redraw(self) -> None:
        super().redraw()
        view, shown, clock = self._view, self._shown, self.session.clock()
        if self.table.row is None:
            self._shared.forget()
        about = (with_period(view.query, clock.now).text, f"by {view.by}", shown.comparison.label)
        as_of = (
            [Piece(f"as of {clock.short(shown.read_at)}", Tone.MUTED, shrinks=True)] if shown.read_at else []
        )
        self.panel.set_title(
            "Stats", " · ".join(filter(None, about)), [] if shown.comparison.label else as_of
        )

    def open(self, row: StatsRow) -> None:
        if row.hidden_as:
            self.session.warn("this value looks like a secret, and a filter for it would show it")
            return
        if stored_field(row.by):
            self.session.go(routes.ListWorkflows(filter_of(self._terms_of(row))))
            return
        if row.by != "name":
            self.session.go(self._route_to_workflows(row, "count"))
            return
        self._earlier_views.append((self._view, _row_key(row)))
        others = (term for term in self._view.query.terms if term.key != "name")
        self._switch_view(_View(filter_of([term_of("name", row.key or ""), *others]), "step"))

    def go_back(self) -> bool:
        if super().go_back():
            return True
        if self._earlier_views:
            self._switch_view(*self._earlier_views.pop())
        elif self._baseline or self._view != _View():
            self._baseline = None
            self._switch_view(_View())
        else:
            return False
        return True

    def describe(self, row: StatsRow) -> tuple[str, Iterable[Paragraph]]:
        return key_label(row).text, [*self._figure_notes(row), *self._trait_notes(row)]

    def _figure_notes(self, row: StatsRow) -> Iterator[Paragraph]:
        for figure, label, text in figure_facts(row):
            has_any = getattr(row.figures, figure) or figure.endswith("_ms")
            yield Paragraph(
                label,
                text,
                open=self._route_to_workflows(row, figure) if has_any and not row.hidden_as else None,
            )

    def _trait_notes(self, row: StatsRow) -> list[Paragraph]:
        """Return notes on what the row's failed workflows have in common."""
        if row.by == "step" or row.hidden_as or not row.figures.failed:
            self._shared.forget()
            return []
        terms = self._terms_of(row)
        return common_trait_notes(self._shared, terms, row.figures.failed, partial(_traits, filter_of(terms)))

    def _terms_of(self, row: StatsRow) -> tuple[Term, ...]:
        """Return the terms of the filter that selects a row's workflows."""
        return (*self._shown.comparison.these.terms, *terms_for_key(row.by, row.key))

    def _route_to_workflows(self, row: StatsRow, figure: str) -> routes.ShowSlowest:
        """Return the route that lists the workflows behind one number of a statistics row, such as its
        count.
        """
        return routes.ShowSlowest(self._shown.comparison.these, row.by, row.key, figure)

    def chart_row(self, row: StatsRow) -> None:
        read_at = self._shown.read_at
        if row.hidden_as or not read_at:
            self.chart.show(None)
            return
        terms, is_step = self._terms_of(row), row.by == "step"
        period = period_of(filter_of(terms), read_at)
        query = without_period(filter_of([*terms, *[term_of("step", row.key or "")] * is_step]), period)
        until = period.until if period.until is not None and period.until < read_at else None
        length = DEFAULT_PERIOD if period.since is None else max((until or read_at) - period.since, MINUTE)
        subject = Subject(query, Detail.NONE if is_step else Detail.DURATIONS, kinds=ONLY_DEPLOYS)
        title = "Workflows that ran it" if is_step else "Runs"
        self.chart.show(ChartRequest(title, subject, Window(length, until, widens=False)))

    def selected(self) -> CursorSelection:
        these, against, _ = self._shown.comparison
        # The space keeps a negated term from passing for an option.
        texts = [
            " " * each.text.startswith("-") + each.text for each in (against, these) if each and each.text
        ]
        command: tuple[str, ...] = (f"stats --by {self._view.by}{' --against' if against else ''}", *texts)
        if self._view.by.split() != [self._view.by]:  # a stored key must not become several arguments
            command = ()
        row = self.table.row
        facts = [(note.label or "·", note.text) for note in self.notes.notes]
        named = [(row.by.title(), key_label(row).text), ("Filter", these.text), *facts] if row else []
        return CursorSelection("", (row.hidden_as or row.key) if row else None, command=command, facts=named)

    def action_filter(self) -> None:
        def apply(query: Filter) -> None:
            self._earlier_views.clear()
            self._switch_view(replace(self._view, query=query))

        self.session.go(routes.AskFilter("Statistics of", self._view.query.text, apply))

    def action_regroup(self) -> None:
        def apply(by: str) -> None:
            self._switch_view(replace(self._view, by=by))

        query = with_period(self._view.query, self.session.clock().now)
        self.session.shell.open(GroupingPicker(self.session, query, self._view.by, apply))

    def action_compare(self, versions: bool) -> None:
        """Turn on or off the comparison with the previous version, or else with the previous period."""
        chosen = with_previous_version if versions else with_previous_period
        self._baseline = None if self._baseline is chosen else chosen
        self._switch_view(self._view, self.table.key(self.table.row) if self.table.row else None)


def _row_key(row: StatsRow) -> str:
    return "\0" if row.key is None else row.key


def _read(view: _View, baseline: Baseline | None, db: Database) -> _Figures:
    began, notes = time.monotonic(), []
    comparison = FilterPair(with_period(view.query, db.now()))
    try:
        comparison = db.read(baseline, comparison.these) if baseline else comparison
    except Unsupported as reason:
        notes.append(unavailable(str(reason)))
    answer = db.read(STATS, comparison.these, view.by, comparison.against)
    seconds = time.monotonic() - began
    return _Figures(
        answer.rows,
        notes + answer.notes,
        answer.empty,
        comparison=comparison,
        read_at=db.now(),
        seconds=seconds,
    )


def _traits(runs: Filter, db: Database) -> Answer[Trait]:
    """Read what sets the failed workflows of a filter apart from its successful ones."""
    failed = filter_of([*runs.terms, term_of("is", "failed")])
    succeeded = filter_of([*runs.terms, term_of("status", "SUCCESS")])
    return db.read(contrast, failed, succeeded)
