"""Describes what is under the cursor, for actions and for copying."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dbos_tui.model import status
from dbos_tui.model.diagnosis import Remedy
from dbos_tui.model.workflow import Workflow

SummaryFacts = Sequence[tuple[str, str | None]]


@dataclass(frozen=True)
class CursorSelection:
    """The item under the cursor and any marked workflows, with what actions and copying need to know of
    them.
    """

    noun: str  # as on the command line
    name: str | None = None
    marked: tuple[str, ...] = ()  # the targets of a bulk action, in place of `name`
    named: bool = True  # False when a filter or a group chose the marked ones
    hidden_verbs: frozenset[str] = frozenset()  # verbs to hide, since a better one has the same key
    options: Mapping[str, object] = field(default_factory=dict)
    workflow: Workflow | None = None
    command: tuple[str, ...] = ()  # the subcommand that shows the same, then its operands
    facts: SummaryFacts = ()  # for a summary to paste
    remedy: Remedy | None = None  # the key of its action works here too
    parents: tuple[str, ...] = ()  # failed parents of the marked ones, which a retry includes
    has_period: bool = False  # the filter that chose the marked ones has a start time
    ignore_line: str | None = None  # for config.toml, to ignore the selected failures


class HasSelection:
    """A mixin for widgets that report the selection while the focus is inside them."""

    def selected(self) -> CursorSelection | None:
        raise NotImplementedError


def hidden_verbs_for(statuses: set[str]) -> frozenset[str]:
    """Return which of "retry" and "resume" to hide for workflows with these statuses.

    Both use the key `r`. For a mixture of failed and unfinished workflows neither is hidden, and the user
    is asked.
    """
    failed, others = status.ERROR in statuses, bool(statuses - {status.ERROR, status.SUCCESS})
    return frozenset(() if failed and others else ("retry",) if others else ("resume",))


def select_workflow(workflow: Workflow, facts: SummaryFacts = (), step: int | None = None) -> CursorSelection:
    """Return the selection for one workflow, with extra summary facts and optionally a chosen step."""
    return CursorSelection(
        "workflow",
        workflow.id,
        hidden_verbs=hidden_verbs_for({workflow.status}),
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
