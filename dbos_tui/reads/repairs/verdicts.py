"""Tells whether retries have got past the steps at which their originals failed."""

from collections.abc import Mapping

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.steps.goals import runs_past_goal
from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.diagnosis.errors.failure_groups import FailureCause
from dbos_tui.model import status
from dbos_tui.model.repairs import StepGoal
from dbos_tui.reads.diagnosis.failure_causes import read_causes

LOOKUPS_PER_VERDICT = 3


def read_verdicts(
    db: Connection, goals: Mapping[str, StepGoal], causes_before: Mapping[str, FailureCause]
) -> dict[str, bool]:
    """Return, by workflow ID, whether each retry got past the step at which its original failed.

    A retry that is still running and has not got that far is left out.
    """
    runs = workflows_by_id(db, list(goals))  # first, so that an ended run has all of its steps below
    past = runs_past_goal(
        db, {each.id: goals[each.id] for each in runs.values() if each.status != status.SUCCESS}
    )
    verdicts = dict.fromkeys(goals.keys() - runs.keys(), False)
    for run in runs.values():
        if run.status in status.FINISHED or run.id in past:
            verdicts[run.id] = run.id in past or run.status == status.SUCCESS
    # A later call of the same step may have met the same outage.
    failed_later = [run for run in runs.values() if run.id in past and run.status == status.ERROR]
    for each, cause in read_causes(db, failed_later).items():
        verdicts[each] = each not in causes_before or cause.step_name != causes_before[each].step_name
    return verdicts
