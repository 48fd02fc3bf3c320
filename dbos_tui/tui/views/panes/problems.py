"""Pane 5: what needs attention now, worst first. Failures have a table of their own."""

from collections.abc import Iterator

from textual.widget import Widget

from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, FailureGroup, Problem
from dbos_tui.present.diagnosis import FAILURE_COLUMNS, NO_STEP, PROBLEM_COLUMNS, failures_read_text
from dbos_tui.reads.declaration import Answer
from dbos_tui.reads.stats.contrast import shared_by_failures
from dbos_tui.reads.stats.model import Trait
from dbos_tui.text.columns import Tone
from dbos_tui.text.units import sparkline
from dbos_tui.tui import routes
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.notes import Notes, Paragraph
from dbos_tui.tui.kit.panel import Panel
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import CursorSelection, hidden_verbs_for
from dbos_tui.tui.views.failure_traits import common_trait_notes
from dbos_tui.tui.views.findings import finding_notes, notes_text, way_notes
from dbos_tui.tui.views.panes.pane import Pane
from dbos_tui.tui.views.panes.row_details import RowDetails
from dbos_tui.tui.views.panes.tab_bar import TabBar


class ProblemsPane(Pane):
    BINDINGS = [key("M", "read_further", "more", "Read failures from further back", show=True)]
    table: RowTable[Problem]

    def __init__(self, session: Session) -> None:
        self.table = RowTable(PROBLEM_COLUMNS, lambda problem: problem.key, empty="Checking…")
        self.groups = RowTable(
            FAILURE_COLUMNS, lambda group: group.key, session.clock, empty="Reading failures…"
        )
        self.notes = Notes()
        self._panel = Panel(self.table, title="Problems", id="problem-list")
        self._groups_panel = Panel(self.groups, title="Failures", id="failures")
        self._notes_panel = Panel(self.notes, id="notes")
        super().__init__(self._panel, self._groups_panel, self._notes_panel)
        self._session, self._feed = session, session.shell.screen.query_one(TabBar).feed
        self._on_groups = False
        self._shared = RowDetails[Answer[Trait]](self, session, self._describe)
        self.table.opened, self.groups.opened = self._open_problem, self._open_group
        self.table.moved = self.groups.moved = self._follow_row
        self.table.needs, self.groups.needs = self._panel.fit, self._groups_panel.fit

    @property
    def entry(self) -> Widget:
        return self.groups if self.groups.rows and not self.table.rows else self.table

    def on_mount(self) -> None:
        self._feed.watchers.append(self.redraw)
        self.redraw()

    def on_descendant_focus(self) -> None:
        if not self.notes.has_focus:
            self._follow_row()

    def scope_changed(self) -> None:
        self.table.clear("Checking…")
        self.groups.clear("Reading failures…")

    def redraw(self) -> None:
        found = self._feed.found
        if self._feed.failure:
            self.table.show_failure(self._feed.failure)
        if found is None or self._feed.failure:
            return
        self.table.empty = f"{'' if found.notes else '✓ '}{found.empty} Press 2 to see what ran."
        if found.rows:
            self.table.empty = "Nothing else was found to need attention: only the failures below."
        self.groups.empty = "No workflow has failed."
        had_rows = self.table.rows or self.groups.rows
        self.table.show([problem for problem in found.rows if not problem.failures])
        self.table.show_notice(notes_text(found.notes).replace("`failures --limit`", "M"))
        self.groups.show(found.failures.groups)
        if not had_rows and self.screen.focused is self.table:
            self.screen.set_focus(self.entry)
        reach = failures_read_text(found.failures, self._session.clock()) if found.failures.groups else ""
        self._groups_panel.set_title("Failures", reach if found.failures.complete else "")
        self._describe()
        self.refresh_bindings()

    def _follow_row(self) -> None:
        if not self.notes.has_focus:
            self._on_groups = self.groups.has_focus
        self.notes.clear()
        self._describe()
        self.refresh_bindings()

    def _describe(self) -> None:
        problem, group = self._current()
        notes = list(finding_notes(problem)) if problem else []
        if not group:
            self._shared.forget()
        self.notes.show_notes(self._group_notes(group) if group else notes)
        self._notes_panel.set_title("Failure group" if group else "Evidence")

    def _current(self) -> tuple[Problem | None, FailureGroup | None]:
        """Return the selected problem and the selected failure group. At most one is not None."""
        focused = self.screen.focused
        if focused is self.groups or (self._on_groups and focused is self.notes):
            return None, self.groups.row
        return self.table.row, None

    def _group_notes(self, group: FailureGroup) -> Iterator[Paragraph]:
        clock = self._session.clock()
        yield Paragraph("Where", f"{group.workflow_name}, at {group.step_name or NO_STEP}")
        yield Paragraph("Error", group.error, Tone.BAD)
        for problem in self._feed.found.rows if self._feed.found else ():
            if problem.remedy and problem.failures and problem.failures.key == group.key:
                yield from way_notes(problem.remedy)
        yield from common_trait_notes(
            self._shared, group.key, group.count, lambda db: db.read(shared_by_failures, group.workflow_ids)
        )
        seen = f"{clock.short(group.first_seen)} to {clock.short(group.last_seen)}"
        yield Paragraph("When", f"{seen}  {sparkline(group.activity)}")
        versions = f", on {', '.join(group.versions)}" if group.versions else ""
        yield Paragraph("Count", f"{group.count:,}{versions}; {group.retried:,} already retried")
        yield Paragraph("Filter", group.filter, open=routes.ListWorkflows(group.filter))

    def _parents_of(self, group: FailureGroup) -> tuple[str, ...]:
        """Return the IDs outside a failure group that its remedy also retries: the parents that failed
        with it.
        """
        problems, own = self._feed.found.rows if self._feed.found else (), set(group.workflow_ids)
        remedies = (each.remedy for each in problems if each.failures and each.failures.key == group.key)
        return tuple(each for remedy in remedies if remedy for each in remedy.targets if each not in own)

    def selected(self) -> CursorSelection:
        problem, group = self._current()
        facts = [(note.label or "·", note.text.lstrip("·→ ")) for note in self.notes.notes]
        if group:
            gave_up = group.error_type == status.OUT_OF_ATTEMPTS
            unsuited = hidden_verbs_for({status.OUT_OF_ATTEMPTS if gave_up else status.ERROR})
            listing = ("workflow list", group.filter)
            return CursorSelection(
                "workflow",
                None,
                group.workflow_ids,
                False,
                unsuited,
                command=listing,
                facts=facts,
                parents=self._parents_of(group),
            )
        if not problem:
            return CursorSelection("", command=("problems",))
        remedy = problem.remedy
        return CursorSelection(
            "workflow" if problem.workflow_ids else "",
            marked=problem.workflow_ids,
            named=False,
            hidden_verbs=hidden_verbs_for({status.PENDING}),
            options=remedy.options if remedy and problem.code is Code.OLD_VERSION else {},
            command=("problems",),
            facts=[("Problem", f"{problem.code} ({problem.count:,})"), *facts[1:]],
            remedy=remedy,
        )

    def _open_problem(self, problem: Problem) -> None:
        go = self._session.go
        if problem.filter is not None:
            go(routes.ListWorkflows(problem.filter))
        elif problem.workflow_ids:
            go(routes.ListWorkflows(str(problem.code), problem.workflow_ids))
        elif problem.schedule is not None:
            go(routes.ShowPane("schedules", problem.schedule))

    def _open_group(self, group: FailureGroup) -> None:
        self._session.go(
            routes.ListWorkflows(f"{group.error_type} in {group.workflow_name}", group.workflow_ids)
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "read_further" or bool(self._feed.found and not self._feed.found.failures.complete)

    def action_read_further(self) -> None:
        self._groups_panel.set_title("Failures", "reading further…")
        self._feed.read(further=True)
