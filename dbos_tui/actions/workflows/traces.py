"""What the steps of a failed workflow say about starting it again."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from dbos_tui.actions.workflows.restarts import Ending, endings_of
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.checkpoints import CHILD_RESULT, NO_EFFECT, child_steps, last_effects
from dbos_tui.model.workflow import Workflow


@dataclass(frozen=True)
class Trace:
    ending: Ending
    last_effect: int
    starts: dict[int, str] = field(default_factory=dict)  # by step, the child that it started
    started_at: dict[str, int] = field(default_factory=dict)
    read_at: dict[str, int] = field(default_factory=dict)  # the last step that read each one's result

    @property
    def start(self) -> int:
        return self.ending.retry_from

    @property
    def went_on(self) -> bool:
        """Whether a step after the failed one had an effect."""
        return self.last_effect >= self.start

    @property
    def repeats(self) -> bool:
        """The failed step may itself have started a child."""
        return self.went_on or self.start in self.starts

    def keeps_result(self, child_id: str) -> bool:
        return self.read_at.get(child_id, self.start) < self.start

    def awaited(self) -> dict[int, str]:
        """The kept starts of children whose results are not kept."""
        return {
            step: child
            for step, child in self.starts.items()
            if step < self.start and not self.keeps_result(child)
        }


class Traces(dict[str, Trace]):
    def read(self, db: Connection, workflows: Iterable[Workflow]) -> None:
        new = {each.id: each for each in workflows if each.id not in self}
        effects = last_effects(db, list(new))
        for workflow_id, ending in endings_of(db, list(new.values())).items():
            self[workflow_id] = Trace(ending, effects.get(workflow_id, NO_EFFECT))
        for workflow_id, step, name, child in child_steps(db, list(new)):
            trace = self[workflow_id]
            if name == CHILD_RESULT:
                trace.read_at[child] = step
            else:
                trace.starts[step] = child
                trace.started_at.setdefault(child, step)
