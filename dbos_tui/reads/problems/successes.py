"""The runs that got past the steps at which others failed, which show whether a failure has stopped."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from dbos_tui.db.queries.diagnosis.passed_steps import read_passed_steps
from dbos_tui.diagnosis.errors.episodes import Successes
from dbos_tui.diagnosis.errors.failure_groups import Failure, NameAndStep
from dbos_tui.model.times import SECOND
from dbos_tui.reads.inspector import Inspector

MOST_KEPT = 2_000  # of one step
# Workflows do not commit in the order of their end times.
OVERLAP = 5 * SECOND


class SuccessCache:
    """A cache of when runs passed each failing step. A later read adds only the runs that are new."""

    def __init__(self) -> None:
        self._times: dict[NameAndStep, dict[str, int]] = {}  # by workflow ID
        self._complete_from: dict[NameAndStep, int] = {}
        self._continue_after = 0

    def read(self, inspector: Inspector, failures: Collection[Failure]) -> None:
        """Read the successes at the steps of these failures."""
        wanted = {(each.name, each.cause.step_name) for each in failures}
        if not wanted:
            return
        is_known = wanted <= self._times.keys()
        passed = read_passed_steps(
            inspector.db,
            inspector.scope,
            {name for name, _ in wanted},
            {step for _, step in wanted if step},
            max(self._continue_after - OVERLAP, 0) if is_known else 0,
        )
        new: dict[NameAndStep, dict[str, int]] = defaultdict(dict)
        for each in passed.found:
            new[each.workflow_name, each.step_name][each.workflow_id] = each.time
        times, complete_from = {}, {}
        for key in wanted:
            known = sorted((self._times.get(key, {}) | new[key]).items(), key=lambda pair: pair[1])
            reach = passed.complete_from[key[0]]
            if key in self._times and reach <= self._continue_after:  # it joins up with the last read
                reach = self._complete_from[key]
            times[key] = dict(known[-MOST_KEPT:])
            complete_from[key] = max(reach, known[-MOST_KEPT][1]) if len(known) > MOST_KEPT else reach
        self._times, self._complete_from = times, complete_from
        self._continue_after = max(self._continue_after, passed.continue_after)

    def by_step(self, failures: Mapping[str, Failure]) -> dict[NameAndStep, Successes]:
        """Return the successes, without the runs that failed because that step returned an error."""

        def failed_there(workflow_id: str, step: str | None) -> bool:
            return workflow_id in failures and failures[workflow_id].cause.step_name == step

        return {
            key: Successes(
                [time for each, time in times.items() if not failed_there(each, key[1])],
                self._complete_from[key],
            )
            for key, times in self._times.items()
        }
