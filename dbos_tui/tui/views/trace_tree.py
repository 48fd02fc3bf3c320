"""Reads a workflow and its descendants, and flattens them into the rows of a trace."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from dbos_tui.api import Database
from dbos_tui.model import status
from dbos_tui.model.errors import NotFound
from dbos_tui.model.workflow import Step, Workflow
from dbos_tui.present.workflows.step_bars import BarSpan, last_step_at, step_spans, workflow_spans
from dbos_tui.present.workflows.steps import StepLine
from dbos_tui.reads.workflows.detail import language_of_workflow
from dbos_tui.reads.workflows.detail_pages import step_page, workflows_with_ids
from dbos_tui.tui.views.page_sources import StepSource

PAGE = 1_000
LATER_PAGE = 10_000  # once the first is on screen, round trips matter more
MOST_STEPS = 20_000  # of one workflow
# Parallel steps are recorded out of order, so a refresh reads the last ones again.
UNSETTLED_STEPS = 50


@dataclass(frozen=True)
class Branch:
    """One workflow of a trace, with the steps and children read so far."""

    workflow: Workflow
    source: StepSource
    lines: list[StepLine]
    children: Mapping[str, Workflow]
    more: bool
    steps: list[Step]  # the rows behind `lines`

    @property
    def cut_short(self) -> bool:
        """Return whether reading stopped at `MOST_STEPS` with steps left over."""
        return self.more and len(self.steps) >= MOST_STEPS

    @property
    def may_change(self) -> bool:
        return self.workflow.is_active or any(child.is_active for child in self.children.values())


def read_branch(db: Database, workflow_id: str, known: Branch | None) -> Branch:
    """Return the workflow's branch, extended from `known` by the next page of steps and any recent
    changes.
    """
    kept = known.steps[:-UNSETTLED_STEPS] if known else []
    last = kept[-1] if kept else None
    limit = max(min(LATER_PAGE, MOST_STEPS + UNSETTLED_STEPS - len(kept)), 1) if known else PAGE
    steps = db.read(step_page, workflow_id, last.function_id if last else None, limit=limit)
    children = dict(known.children) if known else {}
    new = {step.child_id for step in steps if step.child_id} - children.keys()
    active = [child.id for child in children.values() if child.is_active][:PAGE]
    found = db.read(workflows_with_ids, [workflow_id, *new, *active])
    if workflow_id not in found:
        raise NotFound(f"{workflow_id} was deleted")
    workflow = found.pop(workflow_id)
    source = known.source if known else StepSource(workflow, db.read(language_of_workflow, workflow_id))
    source.workflow = workflow
    # The last line that is kept may gain attempts, so it is made again with the new ones.
    settled = (
        [line for line in known.lines if line.step.function_id <= last.function_id][:-1]
        if known and last
        else []
    )
    previous = settled[-1].step if settled else None
    again = [step for step in kept if previous is None or step.function_id > previous.function_id]
    lines = [*settled, *source.lines([*again, *steps], previous).rows]
    return Branch(workflow, source, lines, children | found, len(steps) == limit, [*kept, *steps])


@dataclass(frozen=True, slots=True)
class TraceRow:
    """A row of the trace: a step of `workflow`, or the workflow itself if `line` is None."""

    depth: int
    workflow: Workflow
    line: StepLine | None = None
    unfolded: bool = False
    last_step_at: int = 0
    spawned_at: int = 0  # when the parent's step started this workflow

    @property
    def key(self) -> str:
        return f"{self.line.step.function_id if self.line else ''} {self.workflow.id}"

    @property
    def failed(self) -> bool:
        return bool(self.line.step.error) if self.line else self.workflow.true_status in status.FAILED

    def stretches(self, now: int) -> list[BarSpan]:
        """Return the time intervals that the row's bar draws."""
        spans = self._recorded(now)
        # A child whose times are whole seconds would otherwise begin before the steps that led to it.
        at = self.spawned_at
        if at and self.workflow.created_at == at - at % 1_000:
            return [span._replace(start=max(span.start, at), end=max(span.end, at)) for span in spans]
        return spans

    def _recorded(self, now: int) -> list[BarSpan]:
        if self.line:
            return step_spans(self.line, self.workflow, now)
        *earlier, last = workflow_spans(self.workflow, now)
        # A workflow whose times are whole seconds would otherwise end before its steps do.
        return [*earlier, last._replace(end=max(last.end, self.last_step_at))]

    def took(self, now: int) -> int | None:
        """Return the row's duration in milliseconds, or None if it has no recorded times."""
        stretches = self._recorded(now)
        return stretches[-1].end - stretches[0].start if stretches else None


def trace_rows(root: Workflow, branches: Mapping[str, Branch], unfolded: set[str]) -> list[TraceRow]:
    """Return the visible rows of the trace, depth first.

    Each child appears once, at the step that started it, even if workflows refer to each other in a
    cycle.
    """
    placed = {root.id}

    def heading(depth: int, workflow: Workflow, spawned_at: int = 0) -> TraceRow:
        lines = branches[workflow.id].lines if workflow.id in branches else []
        return TraceRow(depth, workflow, None, workflow.id in unfolded, last_step_at(lines), spawned_at)

    def beneath(branch: Branch, depth: int) -> Iterator[TraceRow]:
        for line in branch.lines:
            child = branch.children.get(line.step.child_id or "")
            if child and child.id not in placed:
                placed.add(child.id)
                yield heading(depth, child, 0 if line.waits else line.started_at or 0)
                if not line.waits:
                    continue
            yield TraceRow(depth, branch.workflow, line)

    rows = []
    stack = [iter([heading(0, root)])]
    while stack:
        row = next(stack[-1], None)
        if row is None:
            stack.pop()
            continue
        rows.append(row)
        if row.unfolded and row.workflow.id in branches:
            stack.append(beneath(branches[row.workflow.id], row.depth + 1))
    return rows
