"""The check that retry, fork, rewind and resume share: read the facts, apply the hazard rules, recheck."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from dbos_tui.actions.declaration import ActionParam, Request
from dbos_tui.actions.workflows.selection import ids_of
from dbos_tui.actions.workflows.typed_twice import forks_from_same_choice
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.steps.histories import step_counts
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.db.queries.workflows.relatives import forks_of
from dbos_tui.diagnosis.hazards.rerun import RULES, RULES_WITHOUT_PARENT, hazards_by
from dbos_tui.diagnosis.hazards.rerun_facts import Rerun, RerunFacts
from dbos_tui.diagnosis.restart.cancelled_run import NOTICES_WITHIN
from dbos_tui.diagnosis.restart.fork_graph import ForkGraph, succeeded_or_active
from dbos_tui.diagnosis.restart.restart_point import RestartPoint
from dbos_tui.frameworks.declaration import Operation
from dbos_tui.model.hazards import Hazard
from dbos_tui.model.results import Skip
from dbos_tui.model.times import SECOND
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.hazards.rerun_facts import read_rerun_facts, read_state_changes
from dbos_tui.reads.hazards.restart_points import RestartPointReader

HARMLESS = ActionParam(
    "harmless",
    "Harmless steps",
    "a step that undoes nothing, such as an alert; may be repeated",
    list,
    "STEP",
    lifts_hazard=True,
)
EXECUTOR_GONE = ActionParam(
    "executor-gone", "Executor is gone", "confirm that no process is running it", bool, lifts_hazard=True
)

# A plan waits up to this long for an old run to stop, so that a resume can follow a cancel at once.
LONGEST_WAIT = 4 * SECOND
_MOST_WAITS = 2


class RerunCheck:
    """The hazards of the workflows that one request would run again."""

    def __init__(self, db: Connection, request: Request, operation: Operation) -> None:
        self._db, self._request, self._operation = db, request, operation
        self.same_id = same_id = operation is not Operation.FORK
        self._named = frozenset(request.targets if request.named else ())
        harmless = request.harmless | {name.strip() for name in request.options.get(HARMLESS.name, ())}
        self.points = RestartPointReader(db, harmless, same_id=same_id)
        self._same_choice = forks_from_same_choice(request)
        self.graph = ForkGraph()
        self.facts: dict[str, RerunFacts] = {}

    def rerun(self, point: RestartPoint, version: str | None, **choices: Any) -> Rerun:
        """Return the description of one workflow's rerun. `choices` are further fields of `Rerun`."""
        rerun = Rerun(
            point,
            version,
            self.same_id,
            is_named=point.workflow.id in self._named,
            forks_from_same_choice=frozenset(self._same_choice.get(point.workflow.id, ())),
            is_in_period=self._request.has_period,
            executor_gone=bool(self._request.options.get(EXECUTOR_GONE.name)),
        )
        return replace(rerun, **choices) if choices else rerun

    def read(self, reruns: Sequence[Rerun]) -> None:
        """Read the facts that the hazard rules need for these reruns, into `facts`."""
        self.facts = (
            read_rerun_facts(self._db, reruns, self.graph, self.points, self._operation) if reruns else {}
        )

    def hazards(self, workflow_id: str) -> list[Hazard]:
        """Return the hazards of running this workflow again that apply whether or not its parent runs
        again too.
        """
        return hazards_by(RULES, self.facts[workflow_id])

    def hazards_without_parent(self, workflow_id: str) -> list[Hazard]:
        """Return the further hazards of running this workflow again without its parent."""
        return hazards_by(RULES_WITHOUT_PARENT, self.facts[workflow_id])

    def worth_waiting_ms(self) -> int:
        """Return how long to wait until processes have noticed a recent cancel or failure, if short. Else
        0.
        """
        waits = [0]
        for facts in self.facts.values():
            if facts.old_run and not (facts.rerun.executor_gone or facts.is_handed_back):
                waits.append(facts.old_run.stopped_by - facts.now)
            parent = facts.parents.get(facts.rerun.workflow.id)
            if self.same_id and parent and parent.point.workflow.is_active:
                waits.append((facts.rerun.workflow.ended_at or 0) + NOTICES_WITHIN - facts.now)
        return max(wait for wait in waits if wait <= LONGEST_WAIT)

    def recheck(self, db: Connection, rows: Sequence[Workflow]) -> dict[str, str]:
        """Return reasons, by ID, to skip the locked workflows whose facts have changed since the plan."""
        facts = [self.facts[row.id] for row in rows]
        changes = read_state_changes(db, [each.rerun for each in facts if not each.state_changed_by])
        return (
            {
                each: Skip("its object's state changed after the plan was made", how)
                for each, how in changes.items()
            }
            | self._with_new_steps(db, facts)
            | self._with_changed_relatives(db, facts)
        )

    def _with_new_steps(self, db: Connection, facts: Sequence[RerunFacts]) -> dict[str, str]:
        """Return a reason to skip each workflow that recorded a step since the plan, as an ended one
        still can.
        """
        planned = {each.rerun.workflow.id: each.rerun.point.steps.history.total for each in facts}
        counts = step_counts(db, list(planned)) if db.schema.has("operation_outputs") else {}
        late = (each for each, (total, _) in counts.items() if total != planned[each])
        return dict.fromkeys(late, "it recorded another step after the plan was made")

    def _with_changed_relatives(self, db: Connection, facts: Sequence[RerunFacts]) -> dict[str, str]:
        """Return a reason to skip each workflow whose parent, forks or duplicates changed since the plan."""
        relatives = {each.rerun.workflow.id: self._relatives(each) for each in facts}
        ids = list({run.id for runs in relatives.values() for run in runs})
        current, forks = workflows_by_id(db, ids), forks_of(db, [*relatives, *ids])
        reasons: dict[str, str] = {}
        for each, runs in relatives.items():
            if new := self._new_forks(each, forks.get(each, ())):
                reasons[each] = Skip("it was retried or forked after the plan was made", ids_of(new))
            for run in runs:
                now = current.get(run.id, run)
                has_moved = now.status != run.status and not (run.is_active and now.is_active)
                is_forked = run.id in self.graph.runs and self._new_forks(run.id, forks.get(run.id, ()))
                if has_moved or is_forked or (now.ended_at != run.ended_at and not succeeded_or_active(run)):
                    reasons[each] = Skip("a related workflow changed after the plan was made", run.id)
        return reasons

    def _relatives(self, facts: RerunFacts) -> list[Workflow]:
        """Return the workflows outside the plan that this rerun's hazards depend on."""
        workflow = facts.rerun.workflow
        parent = facts.parents.get(workflow.id)
        runs = [
            *(other.workflow for other in (*facts.forks, *facts.same_input)),
            *self.graph.with_originals(workflow)[1:],
            *([parent.point.workflow] if parent else ()),
        ]
        return [run for run in runs if run.id not in self.facts]

    def _new_forks(self, original: str, forks: Sequence[Workflow]) -> list[Workflow]:
        known = {fork.id for fork in self.graph.forks.get(original, ())}
        return [fork for fork in forks if fork.id not in known]


Planned = TypeVar("Planned")


def after_short_waits(plan: Callable[[], tuple[Planned, RerunCheck]]) -> Planned:
    """Call `plan` and return its result. If a few seconds would clear a hazard, wait and call it again."""
    planned, check = plan()
    for _ in range(_MOST_WAITS):
        if (wait := check.worth_waiting_ms()) <= 0:
            break
        time.sleep(wait / SECOND + 0.01)
        planned, check = plan()
    return planned
