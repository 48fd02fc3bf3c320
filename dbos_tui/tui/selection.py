"""What is under the cursor, in the terms that actions and copying need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dbos_tui.model import status
from dbos_tui.model.diagnosis import Remedy
from dbos_tui.model.workflow import Workflow

SummaryFacts = Sequence[tuple[str, str | None]]


@dataclass(frozen=True)
class Selection:
    noun: str  # as on the command line
    name: str | None = None
    marked: tuple[str, ...] = ()  # what an action on many takes instead
    named: bool = True  # False when a filter or a group chose the marked ones
    unsuited: frozenset[str] = frozenset()  # verbs that share a key with a better one
    options: Mapping[str, object] = field(default_factory=dict)
    workflow: Workflow | None = None
    command: tuple[str, ...] = ()  # the subcommand that shows the same, then its operands
    facts: SummaryFacts = ()  # for a summary to paste
    remedy: Remedy | None = None  # whose action's key works here too
    parents: tuple[str, ...] = ()  # that failed with the marked ones, and that a retry takes too
    has_period: bool = False  # the filter that chose the marked ones says from when


class Selecting:
    """A widget that knows what is selected while the focus is inside it."""

    def selected(self) -> Selection | None:
        raise NotImplementedError


def unsuited_for(statuses: set[str]) -> frozenset[str]:
    """`r` retries what failed and resumes the rest. For a mixture it asks."""
    failed, others = status.ERROR in statuses, bool(statuses - {status.ERROR, status.SUCCESS})
    return frozenset(() if failed and others else ("retry",) if others else ("resume",))


def select_workflow(workflow: Workflow, facts: SummaryFacts = (), step: int | None = None) -> Selection:
    return Selection(
        "workflow",
        workflow.id,
        unsuited=unsuited_for({workflow.status}),
        options={} if step is None else {"step": step},
        workflow=workflow,
        command=("workflow why" if workflow.is_active else "workflow get", workflow.id),
        facts=(
            ("Workflow", f"{workflow.name} {workflow.id}"),
            ("Status", workflow.status),
            ("Application", workflow.app),
            ("Version", workflow.version),
            ("Queue", workflow.queue),
            *facts,
        ),
    )
