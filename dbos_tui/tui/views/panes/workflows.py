"""Pane 2: the workflows, newest first, with the selected one beneath."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from dbos_tui.model.filters import Filter, as_value_search
from dbos_tui.model.numbers_in_ids import is_chance_match
from dbos_tui.model.periods import period_of
from dbos_tui.model.times import HOUR, MINUTE, span
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import Activity, Position, Workflow
from dbos_tui.reads.workflows.listing import activity
from dbos_tui.text.columns import Tone
from dbos_tui.text.units import sparkline
from dbos_tui.tui import routes
from dbos_tui.tui.kit.bar import Piece
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.panel import Panel
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.runtime.paging import Page, Pager
from dbos_tui.tui.runtime.poller import Poller
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import CursorSelection, hidden_verbs_for, select_workflow
from dbos_tui.tui.views.findings import notes_text
from dbos_tui.tui.views.page_sources import MatchingWorkflows, WorkflowsById
from dbos_tui.tui.views.panes.added_columns import AddedColumns
from dbos_tui.tui.views.panes.marks import Marks
from dbos_tui.tui.views.panes.new_rows import NewRows
from dbos_tui.tui.views.panes.pane import Pane
from dbos_tui.tui.views.workflow.view import TAB_KEYS, WorkflowView

ACTIVITY_REFRESH_SECONDS = 20
ACTIVITY_DELAY_SECONDS = 0.2


class WorkflowsPane(Pane):
    BINDINGS = [
        key("space", "mark", "mark", "Mark or unmark this workflow, for an action on many or a diff"),
        key("asterisk", "mark_all", "mark all", "Mark every workflow that the filter matches"),
        key("F", "follow", "follow", "Keep the cursor on the newest workflow, or stop doing so"),
        key("O", "oldest", "oldest first", "List the oldest workflows first, or the newest again"),
        key("M", "go_on", "continue", "Continue a search that was stopped", show=True),
        *(replace(binding, show=False) for binding in TAB_KEYS),
    ]
    table: RowTable[Workflow]

    def __init__(self, session: Session, query: Filter) -> None:
        self.table = RowTable((), lambda row: row.id, session.clock)
        self.view = WorkflowView(session)
        self._panel = Panel(self.table, id="listing")
        super().__init__(self._panel, self.view)
        self.shown = query
        self.group: Sequence[str] | None = None  # IDs, when `shown` is only their label
        self._session = session
        self._source: MatchingWorkflows | WorkflowsById = MatchingWorkflows(query)
        self._pager: Pager[Workflow, Position] = Pager(self.table, session, self._rows_changed)
        self.marks = Marks(self, session, self._marks_changed)
        self._activity: Activity | None = None
        self._charting = Poller(
            self, session, lambda _: self._chart(None), repeat=self._read_activity, background=True
        )
        self._charting.min_interval = ACTIVITY_REFRESH_SECONDS
        self._new_rows = NewRows(self.table, session, self.redraw)
        self._columns = AddedColumns(self.table, session)
        self._oldest_first = False
        self._typed: Filter | None = None  # the bare word that `shown` now seeks among the stored values
        self._may_search_values = False
        self._has_chance_matches = False  # `_typed` is a number that some IDs hold by chance
        self._load_near_screen, self.table.scrolled = self.table.scrolled, self._scrolled
        self.table.jumped = self._jump
        self.table.marked = self.marks.statuses
        self.table.opened = lambda row: session.go(routes.ShowWorkflow(row.id))
        self.table.moved, self.table.needs = self._follow_row, self._panel.fit

    def on_mount(self) -> None:
        self.app.screen_change_signal.subscribe(self, self._screen_changed, immediate=True)
        self.show_listing(self.shown)

    def show_listing(self, query: Filter, group: Sequence[str] | None = None) -> None:
        """List the workflows that match `query`. With `group`, list those IDs and use `query` as the
        title.
        """
        self._typed, self._may_search_values, self._has_chance_matches = None, group is None, False
        self._open(query, group)

    def _open(self, query: Filter, group: Sequence[str] | None = None, *, is_empty: bool = False) -> None:
        oldest = self._oldest_first
        source = (
            MatchingWorkflows(query, oldest_first=oldest)
            if group is None
            else WorkflowsById(group, oldest_first=oldest)
        )
        self._switch_source(query, group, source)
        self._pager.open(source, Page((), None) if is_empty else None)

    def _switch_source(
        self, query: Filter, group: Sequence[str] | None, source: MatchingWorkflows | WorkflowsById
    ) -> None:
        self.shown, self.group, self._source, self._activity = query, group, source, None
        self.marks.clear_if_bulk()
        self._new_rows.watch(None if source.oldest_first or group is not None else query)
        self._columns.show(shows_matches=query.finds_values)
        self._read_activity(ACTIVITY_DELAY_SECONDS)

    def bookmark(self) -> Callable[[], None]:
        """Return a function that brings back this list, with the cursor on the same row."""
        query, group, typed, source = self.shown, self.group, self._typed, self._source
        scope, has_rows, restore_rows = self._session.scope, bool(self.table.rows), self._pager.bookmark()
        newest_seen = self._new_rows.newest_seen

        def restore() -> None:
            if not has_rows or scope != self._session.scope:
                self.show_listing(typed or query, group)
                return
            self._typed, self._may_search_values, self._oldest_first = typed, False, source.oldest_first
            self._switch_source(query, group, source)
            self._new_rows.newest_seen = newest_seen
            self._new_rows.following = False  # or the cursor would go to the top
            restore_rows()
            self._new_rows.follow()
            self._new_rows.hold()

        return restore

    def toggle_column(self, name: str) -> None:
        """Add a column to the workflow list or remove it. On adding, tell the user how to save it in
        config.toml.
        """
        if self._columns.toggle(name):
            self._session.say(f"Added {name}. To keep it, list it under [columns] workflows in config.toml.")
        else:
            self._session.say(f"Removed the column {name}.")

    def scope_changed(self) -> None:
        self.show_listing(self._typed or self.shown, self.group)

    def selected(self) -> CursorSelection:
        row, marks = self.table.row, self.marks
        if row is None:
            selection = CursorSelection("workflow", command=self.listing_command())
        else:
            selection = select_workflow(row, self.view.facts())
        if not marks.statuses:
            return selection
        unsuited = hidden_verbs_for(set(marks.statuses.values()))
        has_period = period_of(self.shown, self._session.clock().now).since is not None
        return replace(
            selection,
            marked=tuple(marks.statuses),
            named=marks.by_hand,
            hidden_verbs=unsuited,
            has_period=has_period,
        )

    def listing_command(self) -> tuple[str, ...]:
        """Return the subcommand and operands that print the same list."""
        order = ["--oldest"] * self._oldest_first
        columns = ["--columns", ",".join(self._columns.names)] * bool(self._columns.names)
        return ("workflow list", *([self.shown.text] if self.shown.terms else []), *order, *columns)

    def go_back(self) -> bool:
        if super().go_back():
            return True
        if self.marks.statuses or self.marks.busy:
            self.marks.clear()
        elif self._pager.loading and self._typed and self._has_chance_matches and not self.table.rows:
            typed, self._typed, self._has_chance_matches = self._typed, None, False
            self._open(typed)
        elif self._pager.loading and self.shown.terms:
            self._pager.stop()
        else:
            return False
        return True

    def redraw(self) -> None:
        query = self.shown
        self._panel.set_title("" if query.text else "Workflows", query.text, self._heading_notes())

    def _heading_notes(self) -> list[Piece]:
        pager, clock, marks = self._pager, self._session.clock(), self.marks
        notes = [Piece(f"{len(marks.statuses):,} marked{'…' * marks.busy}", Tone.BUSY)] * bool(marks.statuses)
        edge = pager.below or pager.above
        searching = pager.stopped or (pager.loading and self.shown.terms)
        if searching and edge and edge.place:
            state = "M continues" if pager.stopped else "esc stops"
            direction = "back" if bool(pager.below) != self._oldest_first else "up"
            return [
                *notes,
                Piece(f"searched {direction} to {clock.short(edge.place.created_at)}, {state}", Tone.WARN),
            ]
        notes += self._new_rows.notes
        if self._oldest_first:
            notes.append(Piece("oldest first", Tone.WARN))
        elif self.table.top or pager.above or self._new_rows.notes:
            notes.append(Piece("g newest", Tone.MUTED))
        if self.group is not None:
            notes.append(Piece(count_of(len(self.group), "workflow"), Tone.MUTED))
        elif (chart := self._activity) and self.table.rows:
            notes += [Piece(sparkline(chart.buckets), Tone.BUSY), Piece(_activity_label(chart), Tone.MUTED)]
        return notes

    def _rows_changed(self) -> None:
        table, pager = self.table, self._pager
        if self._widen_search():
            return
        self.view.visible = bool(table.rows) or pager.loading
        self._session.remember_rows(table.rows[table.top : table.bottom])
        if not table.rows and not pager.failed:
            table.clear(self._empty_text())
        if not pager.failed:
            table.show_notice(notes_text(self._source.notes) or self._search_hint())
        if self.view.has_focus_within:
            self._new_rows.hold()
        if self._new_rows.following and table.rows and (table.cursor or pager.above):
            pager.jump(to_end=False)
            table.go_to(0)
        self._new_rows.note_rows_on_screen()
        self._columns.read_visible()
        self.redraw()

    def _search_hint(self) -> str:
        """Return how to search what the search for a bare number has left out."""
        number, rows = (self._typed or self.shown).text, self.table.rows
        if self.group is not None or not number.isdecimal():
            return ""
        if self._typed:
            return f"These are stored values. For IDs that hold {number}, filter by id:*{number}*." * bool(
                self._has_chance_matches and rows
            )
        if not rows or rows[0].id == number:
            return ""
        if self._has_chance_matches:
            return f"No stored value is {number}. These IDs hold its digits."
        return "Only IDs and names were searched. For stored values, press / Tab Enter."

    def _widen_search(self) -> bool:
        """Seek a word among the stored values if no ID or name has it, except by chance. Return whether
        the list changed.
        """
        rows, word = self.table.rows, self.shown.text
        found_nothing = self._source.found_nothing and not rows
        if self._may_search_values and not self._pager.loading and (search := as_value_search(self.shown)):
            by_chance = bool(rows) and all(is_chance_match(word, row.id, row.name) for row in rows)
            self._may_search_values = not rows
            if found_nothing or (by_chance and not self._pager.stopped):
                self._typed, self._may_search_values, self._has_chance_matches = self.shown, False, by_chance
                self._open(search)
                return True
        elif found_nothing and (typed := self._typed) and not self._source.notes:
            self._typed = None  # back to the word, since a workflow of that name may yet start
            self._open(typed, is_empty=not self._has_chance_matches)
            return True
        return False

    def _scrolled(self) -> None:
        self._load_near_screen()
        self._new_rows.note_rows_on_screen()
        self._columns.read_visible()

    def _jump(self, to_end: bool) -> None:
        if not to_end:
            self._new_rows.follow()
        elif self._oldest_first:
            self._pager.expect_more()  # new rows arrive at this end
        else:
            self._new_rows.hold()
        self._pager.jump(to_end)

    def _screen_changed(self, screen: object) -> None:
        """Hold the list still when another screen opens over it, so that Esc returns to the same row."""
        if self.is_attached and self.display and screen is not self.screen:
            self._new_rows.hold()

    def _empty_text(self) -> str:
        """Return the text to show while the list has no rows."""
        scope = self._session.scope
        within = "" if scope.apps is None else f" in {scope.label} (press a to change)"
        if self._pager.stopped:
            return "Nothing matched so far. M continues the search, and Esc clears the filter."
        if self._pager.loading and self._typed and self._has_chance_matches:
            return "Searching the stored values… Esc lists the IDs that hold these digits."
        if self._pager.loading and self._typed:
            return "No ID or name matches. Searching the stored values… Esc stops."
        if self._pager.loading:
            return "Searching… Esc stops." if self.shown.terms else "Loading…"
        if self.shown.text:
            return f"No workflow matches{within}. Press / to change the filter, or Esc to clear it."
        return f"No workflows yet{within}. They appear here as an application runs them."

    def _follow_row(self) -> None:
        row = self.table.row
        if self.table.cursor:
            self._new_rows.hold()
        self.view.follow(row.id if row else None)
        self.refresh_bindings()
        self.redraw()

    def _marks_changed(self) -> None:
        self.table.redraw()
        self.redraw()
        self.refresh_bindings()

    def _read_activity(self, delay: float = 0) -> None:
        self._charting.stop()
        if self.group is None:
            query = self.shown
            self._charting.start(lambda db: db.read(activity, query), self._chart, delay=delay)

    def _chart(self, chart: Activity | None) -> None:
        self._activity = chart
        self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "go_on" or self._pager.stopped

    def action_mark(self) -> None:
        if self.table.row and self.screen.focused is self.table:
            self._new_rows.hold()
            self.marks.toggle(self.table.row)
            self.table.action_move(1)

    def action_mark_all(self) -> None:
        self.marks.mark_all(MatchingWorkflows(self.shown, bulk=True) if self.group is None else self._source)

    def action_follow(self) -> None:
        if self._new_rows.following:
            self._new_rows.hold()
        else:
            self.table.action_jump(to_end=self._oldest_first)
        self._session.say("Following the newest workflow." if self._new_rows.following else "Not following.")

    def action_oldest(self) -> None:
        self._oldest_first = not self._oldest_first
        self._open(self.shown, self.group)

    def action_go_on(self) -> None:
        self._pager.go_on()

    def action_turn(self, by: int) -> None:
        self._new_rows.hold()
        self.view.action_turn(by)

    def action_choose(self, tab: str) -> None:
        self._new_rows.hold()
        self.view.action_choose(tab)


def _activity_label(chart: Activity) -> str:
    """Return a label such as "120 in 24h". The period is rounded, so that an idle screen does not keep
    changing.
    """
    length = chart.until - chart.since
    unit = HOUR if length >= 2 * HOUR else MINUTE if length >= 2 * MINUTE else 1000
    rounded = max(round(length / unit), 1) * unit
    return f"{sum(chart.buckets):,} in {'24h' if rounded == 24 * HOUR else span(rounded)}"
