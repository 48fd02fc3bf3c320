"""For each failed workflow of a retry: what it keeps, the failed children that it awaits, and any doubt."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from dbos_tui.actions.workflows.fork_graph import is_sound
from dbos_tui.actions.workflows.restarts import step_number
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.histories import last_step_named, read_outputs
from dbos_tui.db.queries.workflows import workflows_by_id
from dbos_tui.diagnosis.restart import Basis, Restart, Steps
from dbos_tui.diagnosis.restarted_children import Mentions, mentions_in, without_stale_reads
from dbos_tui.model.restart import Checkpoint, Span
from dbos_tui.model.results import Skip
from dbos_tui.model.workflow import Workflow, step_names_meant
from dbos_tui.reads.endings import Ending, read_endings
from dbos_tui.sdk.built_in_steps import CHILD_RESULT, RECEIVE, Role

LAST = "last"
_NO_SUCH_STEP = "it has no such step"
_FORCE = "--force goes ahead"


@dataclass
class RestartPoint:
    restart: Restart
    total_steps: int
    doubt: Skip | None = None  # forcing lifts it
    obstacle: Skip | None = None  # nothing does
    started_at: dict[str, int] = field(default_factory=dict)  # by child, the step that started it
    awaited: dict[int, Workflow] = field(
        default_factory=dict
    )  # by that step: failed, and its result not kept
    read_again: dict[str, Workflow | None] = field(default_factory=dict)  # by open steps; None if it is gone
    handled: set[str] = field(default_factory=set)  # children whose failure an effect followed
    caught: set[str] = field(default_factory=set)  # children whose failure another step's followed
    may_have_handled: bool = False  # an effect followed a look at other workflows that cannot be read
    mentions: Mentions = field(default_factory=Mentions)
    unrecorded: Sequence[int] = ()
    may_send_again: bool = False  # an effect that runs again may be what sent its unread messages
    ends_in_receive: bool = False

    @property
    def lacks_chosen(self) -> bool:
        return self.obstacle is not None and self.obstacle.rule == _NO_SUCH_STEP

    @property
    def went_on(self) -> bool:
        return self.restart.was_handled


class RestartPoints(dict[str, RestartPoint]):
    def __init__(self, db: Connection, chosen: Mapping[str, str], *, forced: bool, rewinding: bool) -> None:
        """`chosen` is the step that was asked for, by workflow."""
        super().__init__()
        self._db, self._chosen, self._forced, self._rewinding = db, chosen, forced, rewinding

    def read(self, workflows: Iterable[Workflow]) -> None:
        new = {each.id: each for each in workflows if each.id not in self}
        parents: list[Ending] = []
        plain = RestartPoints(self._db, {}, forced=False, rewinding=self._rewinding)
        if chosen := [each for each in new.values() if each.id in self._chosen]:
            plain.read(chosen)
        for ending in read_endings(self._db, list(new.values()), errors=False):
            obstacle = self._go_to_chosen(ending)
            if ending.restart.basis is Basis.CHOSEN:
                _note_rollback(ending, plain[ending.workflow.id].restart.went_on)
            point = RestartPoint(ending.restart, ending.steps.history.total, _doubt(ending), obstacle)
            point.unrecorded = ending.steps.unrecorded()
            point.may_send_again = bool(ending.restart.repeats.total) and any(
                step.name != RECEIVE for step in ending.steps.dropped_effects(ending.restart.cut)
            )
            point.ends_in_receive = _ends_in_receive(ending.steps)
            self[ending.workflow.id] = point
            if any(step.child_id for step in ending.steps.all):
                parents.append(ending)
        ids = {step.child_id for each in parents for step in each.steps.all if step.child_id}
        children = workflows_by_id(self._db, list(ids))
        for parent in parents:
            self._read_children(parent, self[parent.workflow.id], children)

    def _go_to_chosen(self, ending: Ending) -> Skip | None:
        if (asked := self._chosen.get(ending.workflow.id)) is None:
            return None
        step = ending.restart.last if asked == LAST else step_number(asked)
        if step is None:
            found = (last_step_named(self._db, ending.workflow.id, name) for name in step_names_meant(asked))
            step = next((each for each in found if each is not None), None)
        if step is None or not ending.restart_at(self._db, Basis.CHOSEN, step):
            return Skip(_NO_SUCH_STEP, asked)
        return None

    def _read_children(self, ending: Ending, point: RestartPoint, children: Mapping[str, Workflow]) -> None:
        steps, cut = ending.steps, ending.restart.cut
        last_open_effect = max(
            (s.function_id for s in steps.open if steps.role(s) is Role.EFFECT), default=-1
        )
        answered = set()
        for step in steps.all:
            if step.child_id is None:
                continue
            if steps.starts_child(step):
                point.started_at.setdefault(step.child_id, step.function_id)
            elif step.name == CHILD_RESULT:
                if cut.keeps(step.function_id):
                    answered.add(step.child_id)
                elif step.failed:
                    point.read_again[step.child_id] = children.get(step.child_id)
                if step.failed and steps.is_followed(step):
                    point.handled.add(step.child_id)
                elif step.failed and step.function_id < last_open_effect:
                    point.caught.add(step.child_id)
        met_again = self._met_again(ending, point, children)
        got_past = point.handled if steps.open else set()  # it did without them, and failed elsewhere
        point.awaited = {
            step: children[child]
            for child, step in point.started_at.items()
            if child in children and not is_sound(children[child])
            if cut.keeps(step)
            or (step in met_again and not (children[child].was_forked or child in got_past))
            if child not in answered or child in point.read_again
        }
        if point.awaited:
            self._read_mentions(ending, point)
        if met_again:
            repeats = [step for step in steps.dropped_effects(cut) if step.function_id not in met_again]
            point.restart = replace(point.restart, repeats=Span.of(repeats))

    def _met_again(self, ending: Ending, point: RestartPoint, children: Mapping[str, Workflow]) -> set[int]:
        """The dropped steps that will find their child there: a rewind leads the SDK to the same ID."""
        return {
            step
            for child, step in point.started_at.items()
            if self._rewinding and not ending.restart.cut.keeps(step)
            if child == f"{ending.workflow.id}-{step}" and child in children
        }

    def _read_mentions(self, ending: Ending, point: RestartPoint) -> None:
        first, workflow_id = min(point.awaited), ending.workflow.id
        ending.read_from(self._db, first)
        steps = ending.steps
        cut = without_stale_reads(steps, ending.restart.cut, first)
        kept = [s.function_id for s in steps.all if s.function_id >= first and cut.keeps(s.function_id)]
        outputs = read_outputs(self._db, {workflow_id: kept})[workflow_id]
        found = mentions_in(steps, cut, point.awaited, outputs)
        point.handled |= found.seen_failed.keys()
        point.may_have_handled = any(
            steps.role(step) is Role.INSPECTS and steps.is_followed(step) for step in found.fixed
        )
        failed_with = [child for child in point.handled if child in point.read_again or not steps.open]
        if failed_with and ending.restart.basis is not Basis.CHOSEN:
            went_on = f"it saw its child fail and went on, as a compensation would; {_FORCE}"
            point.doubt = point.doubt or Skip(went_on, failed_with[0])
            if not ending.restart.went_on.total:
                after = _effects_after_failure_of(steps, failed_with, found.seen_failed)
                ending.restart = replace(ending.restart, went_on=after)
        if others := point.handled.difference(failed_with):
            # A look at its status does not tell whether the workflow has done with the child.
            seen = (child for child, step in found.seen_failed.items() if steps.role(step) is Role.INSPECTS)
            if (unsure := sorted(others.intersection(seen))) and ending.restart.basis is not Basis.CHOSEN:
                may_read = "it saw its child fail and went on, and may yet read it; --force retries it alone"
                point.doubt = point.doubt or Skip(may_read, unsure[0])
            point.awaited = {step: child for step, child in point.awaited.items() if child.id not in others}
            found = mentions_in(steps, cut, point.awaited, outputs)
        stale = [step for child, step in found.seen_failed.items() if child in failed_with]
        # A rewind keeps the child's ID, but what cannot be read may still say that the child failed.
        fixed = [
            step
            for step in found.fixed
            if not self._rewinding or steps.role(step) is Role.INSPECTS or self._has_forks(point)
        ]
        if starts := [step for step in fixed if steps.role(step) is Role.EFFECT]:
            point.obstacle = _cannot_rewrite("", starts)
        elif fixed:
            point.doubt = point.doubt or _cannot_rewrite("; --force reads it again", fixed)
        if self._forced:
            cut = cut.without((step.function_id for step in (*stale, *fixed)), steps.all)
        point.restart, point.mentions = replace(ending.restart, cut=cut), found

    @staticmethod
    def _has_forks(point: RestartPoint) -> bool:
        return any(child.was_forked for child in point.awaited.values())


def _note_rollback(ending: Ending, went_on: Span) -> None:
    """A chosen step can lie between effects that it keeps and the steps that undid them."""
    steps, start = ending.steps, ending.restart.cut.start
    keeps_effects = steps.history.whole_from > 0 or any(
        steps.had_effect(step) for step in steps.all if step.function_id < start
    )
    if keeps_effects and went_on.total and start < went_on.first[0].function_id:
        ending.restart = replace(ending.restart, went_on=went_on)


def _effects_after_failure_of(steps: Steps, children: Container[str], seen: Mapping[str, Checkpoint]) -> Span:
    reads = [step for step in steps.failed if step.child_id and step.child_id in children]
    reads += (step for child, step in seen.items() if child in children)
    first = min(step.function_id for step in reads)
    return Span.of([step for step in steps.all if step.function_id > first and steps.had_effect(step)])


def _ends_in_receive(steps: Steps) -> bool:
    return next((step.name for step in reversed(steps.all) if steps.had_effect(step)), None) == RECEIVE


def _cannot_rewrite(advice: str, steps: list[Checkpoint]) -> Skip:
    rule = f"a kept step may name a failed child, in a format that cannot be rewritten{advice}"
    return Skip(rule, f"step {Span.of(steps)}")


def _doubt(ending: Ending) -> Skip | None:
    restart = ending.restart
    if restart.basis is Basis.CHOSEN and restart.went_on.total:
        return Skip(f"it keeps steps that later ones may have undone; {_FORCE}", f"{restart.went_on} ran")
    if restart.at is None or restart.basis in (Basis.CHOSEN, Basis.RETURNED_ERROR):
        return None
    step = f"step {restart.at.function_id} {restart.at.name}"
    if restart.basis is Basis.SETTLED:
        rule = f"a later step succeeded, perhaps to undo earlier ones; {_FORCE}"
        return Skip(rule, f"{step} failed, and then {restart.went_on} ran")
    if restart.basis is Basis.OVERLAP:
        rule = f"a parallel branch may have been rolled back; {_FORCE}"
        return Skip(rule, f"{step} failed, and then {restart.went_on} ran")
    if not restart.repeats.total:
        return None
    if restart.basis is Basis.MISMATCH:
        offer = f"--step {restart.at.function_id} restarts where they part, and repeats {restart.repeats}"
        return Skip("its recorded steps do not match the code", offer)
    return Skip(
        f"it would start its child a second time; {_FORCE}", restart.repeats.first[0].child_id or step
    )
