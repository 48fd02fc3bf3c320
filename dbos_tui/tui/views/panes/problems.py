"""Pane 5: one list of what needs attention, with what is happening now first."""

from typing import TYPE_CHECKING

from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, FailureGroup, Problem
from dbos_tui.present.diagnosis import failures_read_text
from dbos_tui.reads.declaration import Answer
from dbos_tui.reads.problems.check import gaps_in
from dbos_tui.reads.stats.contrast import shared_by_failures
from dbos_tui.reads.stats.model import Trait
from dbos_tui.text.columns import Tone
from dbos_tui.tui import routes
from dbos_tui.tui.kit.bar import Piece
from dbos_tui.tui.kit.keys import key
from dbos_tui.tui.kit.notes import Notes
from dbos_tui.tui.kit.panel import Panel
from dbos_tui.tui.kit.table import RowTable
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.selection import CursorSelection, SummaryFacts, hidden_verbs_for
from dbos_tui.tui.views.failure_traits import common_trait_notes
from dbos_tui.tui.views.findings import finding_notes, notes_text
from dbos_tui.tui.views.panes.pane import Pane
from dbos_tui.tui.views.panes.problem_rows import (
    COLUMNS,
    IGNORE_LABEL,
    group_notes,
    ignore_line,
    outage_to_retry,
)
from dbos_tui.tui.views.panes.row_details import RowDetails
from dbos_tui.tui.views.panes.tab_bar import TabBar
from dbos_tui.tui.views.timeline_panel import TimelinePanel
from dbos_tui.tui.views.wording import without_flags

if TYPE_CHECKING:
    from dbos_tui.reads.problems.read import ProblemsAnswer


class ProblemsPane(Pane):
    BINDINGS = [key("M", "read_further", "read further", "Read failures from further back", show=True)]
    table: RowTable[Problem]

    def __init__(self, session: Session) -> None:
        self.table = RowTable(COLUMNS, lambda problem: problem.key, session.clock, empty="Checking…")
        self.notes = Notes()
        self._panel = Panel(self.table, title="Problems", id="problem-list")
        self._notes_panel = Panel(self.notes, id="notes")
        feed = session.shell.screen.query_one(TabBar).feed
        self._timeline = TimelinePanel(session, feed)
        super().__init__(self._timeline, self._panel, self._notes_panel)
        self._session, self._feed = session, feed
        self._cursor_is_placed = False  # by the user, or on an outage; new rows then leave it alone
        self._shared = RowDetails[Answer[Trait]](self, session, self._describe)
        self.table.opened, self.table.moved = self._open, self._follow_row
        self.table.scrolled = self._keep_cursor
        self.table.needs = self._panel.fit

    def on_mount(self) -> None:
        self._feed.watchers.append(self.redraw)
        self.redraw()

    def on_descendant_focus(self) -> None:
        if self.notes.has_focus:
            self._keep_cursor()

    def scope_changed(self) -> None:
        self.table.clear("Checking…")
        self._timeline.scope_changed()
        self._cursor_is_placed = False

    def redraw(self) -> None:
        found = self._feed.found
        if self._feed.failure:
            self.table.show_failure(self._feed.failure)
        if found is None or self._feed.failure:
            return
        gaps = gaps_in(found.notes)
        self.table.empty = f"{'' if found.notes else '✓ '}{found.empty} Press 2 to see what ran."
        self.table.show([*found.rows, *found.other_groups])
        self.table.show_notice(notes_text(gaps))
        if not self._cursor_is_placed and (outage := outage_to_retry(self.table.rows)):
            self.table.go_to_key(outage.key)
        self._panel.set_title("Problems", "" if gaps else _about(found), self._footnotes(found))
        self._describe()
        self.refresh_bindings()

    def _footnotes(self, found: "ProblemsAnswer") -> list[Piece]:
        texts = [without_flags(note.text) for note in found.notes if note.footnote]
        if found.failures.complete and found.failures.groups:
            texts.append(failures_read_text(found.failures, self._session.clock()))
        return [Piece(" · ".join(texts), Tone.MUTED, shrinks=True)] if texts else []

    def _keep_cursor(self) -> None:
        self._cursor_is_placed = bool(self.table.rows)  # an empty table reports its resizing too

    def _follow_row(self) -> None:
        self.notes.clear()
        self._describe()
        self.refresh_bindings()

    def _describe(self) -> None:
        problem, session = self.table.row, self._session
        if problem and (group := problem.failures):
            traits = common_trait_notes(
                self._shared,
                group.key,
                group.count,
                lambda db: db.read(shared_by_failures, group.workflow_ids),
            )
            ignored = session.connection.preferences.ignore
            self.notes.show_notes(group_notes(problem, group, traits, session.clock(), ignored))
            self._notes_panel.set_title("Failure group")
        else:
            self._shared.forget()
            self.notes.show_notes(finding_notes(problem) if problem else ())
            self._notes_panel.set_title("Evidence")

    def selected(self) -> CursorSelection:
        problem = self.table.row
        facts = [
            (note.label or "·", note.text.lstrip("·→ "))
            for note in self.notes.notes
            if note.label != IGNORE_LABEL
        ]
        if not problem:
            return CursorSelection("", command=("problems",))
        if problem.failures:
            return _select_group(
                problem, problem.failures, facts, self._session.connection.preferences.ignore
            )
        remedy = problem.remedy
        targets = (
            () if problem.code is Code.REGRESSION else problem.workflow_ids
        )  # its runs are only a sample
        return CursorSelection(
            "workflow" if targets else "",
            marked=targets,
            named=False,
            hidden_verbs=hidden_verbs_for({status.PENDING}),
            options=remedy.options if remedy and problem.code is Code.OLD_VERSION else {},
            command=("problems",),
            facts=[("Problem", f"{problem.code} ({problem.count:,})"), *facts[1:]],
            remedy=remedy,
        )

    def _open(self, problem: Problem) -> None:
        self._keep_cursor()
        go = self._session.go
        if group := problem.failures:
            go(routes.ListWorkflows(f"{group.error_type} in {group.workflow_name}", group.workflow_ids))
        elif problem.filter is not None:
            go(routes.ListWorkflows(problem.filter))
        elif problem.workflow_ids:
            go(routes.ListWorkflows(str(problem.code), problem.workflow_ids))
        elif problem.schedule is not None:
            go(routes.ShowPane("schedules", problem.schedule))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "read_further" or bool(self._feed.found and not self._feed.found.failures.complete)

    def action_read_further(self) -> None:
        self._panel.set_title("Problems", "reading further…")
        self._feed.read(further=True)


def _about(found: "ProblemsAnswer") -> str:
    """Return "only earlier failures" for the pane's heading if no listed failure needs attention, or else
    "".
    """
    groups = found.failures.groups
    if found.rows or not groups or any(group.retrying for group in groups):
        return ""
    return "only earlier failures"


def _select_group(
    problem: Problem, group: FailureGroup, facts: SummaryFacts, ignored: tuple[str, ...]
) -> CursorSelection:
    gave_up, own = group.error_type == status.OUT_OF_ATTEMPTS, set(group.workflow_ids)
    targets = problem.remedy.targets if problem.remedy else ()
    return CursorSelection(
        "workflow",
        marked=group.workflow_ids,
        named=False,
        hidden_verbs=hidden_verbs_for({status.OUT_OF_ATTEMPTS if gave_up else status.ERROR}),
        command=("workflow list", group.filter),
        facts=facts,
        parents=tuple(each for each in targets if each not in own),
        ignore_line=ignore_line(ignored, group),
    )
