"""What a workflow keeps when it starts again, which failed children it needs, and how it handled
its failure.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from dbos_tui.diagnosis.restart.children import ChildMentions, mentions_in, without_stale_reads
from dbos_tui.diagnosis.restart.first_step import Restart, RestartReason, StepHistory, began_after
from dbos_tui.diagnosis.restart.fork_graph import succeeded_or_active
from dbos_tui.model.restart import Checkpoint, StepSummary
from dbos_tui.model.stored import Stored
from dbos_tui.model.workflow import Workflow
from dbos_tui.sdk.built_in_steps import CHILD_RESULT, RECEIVE, StepRole


class Compensation(NamedTuple):
    """A failed step, and the later steps with side effects, which may have rolled back earlier work."""

    failure: Checkpoint  # the step that failed, or that saw a child's failure
    later_effects: tuple[Checkpoint, ...]


@dataclass(frozen=True)
class ChildLinks:
    """The children that a workflow's steps started, awaited or saw fail."""

    started_at: Mapping[str, int] = field(default_factory=dict)  # by child, the step that started it
    # By that step: the children that failed or were cancelled, and whose result the new run may read.
    awaited: Mapping[int, Workflow] = field(default_factory=dict)
    # The workflows whose failure the new run is sure to ask for again. None stands for one that is gone.
    read_again: Mapping[str, Workflow | None] = field(default_factory=dict)
    failure_seen_at: Mapping[str, Checkpoint] = field(default_factory=dict)  # by child, before an effect
    left_running: tuple[Workflow, ...] = ()  # active children whose start is dropped, and so repeated


@dataclass(frozen=True)
class RestartPoint:
    """Where one workflow starts again, with the children and rollback steps that this involves."""

    workflow: Workflow
    steps: StepHistory
    restart: Restart
    children: ChildLinks = field(default_factory=ChildLinks)
    mentions: ChildMentions = field(default_factory=ChildMentions)
    compensation: Compensation | None = None

    @property
    def may_send_again(self) -> bool:
        """Return whether the restart repeats a step that may have caused the workflow's unread messages.

        Any repeated step with a side effect counts, except a recv.
        """
        repeated = self.steps.dropped_effects(self.restart.cut) if self.restart.repeats.total else ()
        return any(step.name != RECEIVE for step in repeated)

    @property
    def acted_on_unreadable_status(self) -> bool:
        """Return whether the workflow may have seen a child fail, and acted on that.

        That is so if a step looked up a workflow's status, its output cannot be decoded, and a step with
        a side effect ran afterwards.
        """
        steps = self.steps
        return any(
            steps.role(s) is StepRole.INSPECTS and steps.has_later_effect(s) for s in self.mentions.fixed
        )


def restart_point(
    workflow: Workflow,
    steps: StepHistory,
    restart: Restart,
    children: Mapping[str, Workflow],
    *,
    same_id: bool,
) -> RestartPoint:
    """Return where the workflow restarts and which children that involves, without using step outputs.

    `children` holds, by ID, the workflows that the steps name. If the result awaits any, complete it with
    `with_step_outputs`. `same_id` is true for a rewind or a resume, and false for a fork.
    """
    compensation = effects_after(restart.at, steps) if restart.was_handled and restart.at else None
    if not any(step.child_id for step in steps.all):
        return RestartPoint(workflow, steps, restart, compensation=compensation)
    cut = restart.cut
    starts = {s.child_id or "": s.function_id for s in reversed(steps.all) if steps.starts_child(s)}
    reads = [step for step in steps.all if step.child_id and step.name == CHILD_RESULT]
    answered = {step.child_id for step in reads if cut.keeps(step.function_id)}
    read_again = {
        step.child_id or "": children.get(step.child_id or "")
        for step in reads
        if step.failed and not cut.keeps(step.function_id)
    }
    seen = {
        step.child_id or "": step for step in reversed(reads) if step.failed and steps.has_later_effect(step)
    }
    existing = {step: children[child] for child, step in reversed(starts.items()) if child in children}
    # Under the same ID, the SDK derives the same ID for a child, and so finds it there.
    met_again = {n for n, child in existing.items() if same_id and child.id == f"{workflow.id}-{n}"}
    done_without = seen.keys() if steps.open else ()
    awaited = {
        step: child
        for step, child in existing.items()
        if not succeeded_or_active(child) and (child.id not in answered or child.id in read_again)
        if cut.keeps(step) or (step in met_again and not (child.was_forked or child.id in done_without))
    }
    repeats = [step for step in steps.dropped_effects(cut) if step.function_id not in met_again]
    restarted = (existing.get(step.function_id) for step in repeats)
    links = ChildLinks(starts, awaited, read_again, seen, tuple(c for c in restarted if c and c.is_active))
    restart = replace(restart, repeats=StepSummary.of(repeats))
    return RestartPoint(workflow, steps, restart, links, compensation=compensation)


def with_step_outputs(point: RestartPoint, outputs: Mapping[int, Stored], *, same_id: bool) -> RestartPoint:
    """Return the restart point corrected by what the workflow's step outputs say about failed children.

    An output can show that the workflow saw a child fail, or hold the ID of a child that is about to get
    a new one. `point.steps` must hold every step from the start of the first awaited child on.
    """
    steps, links = point.steps, point.children
    cut = without_stale_reads(steps, point.restart.cut, min(links.awaited))
    seen = {**mentions_in(steps, cut, links.awaited, outputs).seen_failed, **links.failure_seen_at}
    # With an open failure of its own, it got past the children that it does not read again.
    fatal = {child: step for child, step in seen.items() if child in links.read_again or not steps.open}
    awaited = {n: child for n, child in links.awaited.items() if child.id in fatal or child.id not in seen}
    mentions = mentions_in(steps, cut, awaited, outputs)
    if same_id and not any(child.was_forked for child in awaited.values()):
        # The children keep their IDs, but a status that cannot be read may still say that one failed.
        mentions.fixed = [step for step in mentions.fixed if steps.role(step) is StepRole.INSPECTS]
    stale = [] if point.restart.basis is RestartReason.CHOSEN else list(mentions.seen_failed.values())
    cut = cut.without((step.function_id for step in (*stale, *mentions.fixed)), steps.all)
    first_seen = min(fatal.values(), default=None, key=lambda step: step.function_id)
    return replace(
        point,
        restart=replace(point.restart, cut=cut),
        children=replace(links, awaited=awaited, failure_seen_at=seen),
        mentions=mentions,
        compensation=point.compensation or (effects_after(first_seen, steps) if first_seen else None),
    )


def effects_after(failure: Checkpoint, steps: StepHistory) -> Compensation:
    """Return a failed step together with the steps with side effects that began after it ended."""
    later = (step for step in steps.all if step.function_id > failure.function_id and steps.had_effect(step))
    return Compensation(failure, tuple(step for step in later if began_after(step, failure)))
