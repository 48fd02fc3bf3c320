"""Polls the runs that a repair started, at a bounded cost however many they are."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import islice

from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.diagnosis.errors.failure_groups import FailureCause
from dbos_tui.diagnosis.errors.message_patterns import common_message, message_pattern
from dbos_tui.model import status
from dbos_tui.model.repairs import RepairFailure, RepairProgress, run_id, was_not_written
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.diagnosis.failure_causes import read_causes
from dbos_tui.reads.inspector import Inspector

# Reads are counted in lookups by ID, each of which costs Postgres four or five buffers.
LOOKUPS_PER_SECOND = 320
LOOKUPS_PER_CAUSE = 12  # a failed run and its original, each with its steps and errors
FEWEST_PER_POLL = 50
POLLS_PER_QUIET_PASS = 25  # while nothing ends, every run is still read within this many polls
MOST_GROUPED = 200

_SUCCEEDED = (status.SUCCESS, status.CONTINUED)


class RepairFollower:
    """The last known state of each run that a repair started. A run that has ended is not read again."""

    def __init__(self) -> None:
        self.results: dict[str, Result] = {}
        self.causes_before: dict[str, FailureCause] = {}  # by target; a rewind deletes them from the database
        self._statuses: dict[str, str | None] = {}  # by target
        self._unfinished: deque[str] = deque()  # the one that was read longest ago comes first
        self._to_explain: list[tuple[str, Workflow]] = []
        self._explained: list[tuple[str, Workflow, FailureCause | None]] = []
        self._is_busy = True

    @property
    def is_done(self) -> bool:
        """Return whether every run has ended, and nothing more is to be read."""
        return not (self._unfinished or self._to_explain)

    def add(self, results: Iterable[Result]) -> None:
        """Record these results in place of earlier ones, and follow those that were or may be applied."""
        for result in results:
            self.results[result.target] = result
            if result.outcome in (Outcome.DONE, Outcome.PLANNED) and result.target not in self._statuses:
                self._statuses[result.target] = status.ENQUEUED
                self._unfinished.append(result.target)
                self._is_busy = True

    def poll(self, inspector: Inspector, *, everything: bool = False) -> int:
        """Refresh as many unfinished runs as one second's budget allows, or all of them if `everything`.

        Return the cost, as a number of row lookups.
        """
        if everything:
            return self._read_statuses(inspector, len(self._unfinished)) + self._explain(
                inspector, MOST_GROUPED
            )
        share = LOOKUPS_PER_SECOND // 2 if self._unfinished else LOOKUPS_PER_SECOND
        spent = self._explain(inspector, share // LOOKUPS_PER_CAUSE)
        quiet = max(FEWEST_PER_POLL, len(self._unfinished) // POLLS_PER_QUIET_PASS)
        room = LOOKUPS_PER_SECOND - spent
        return spent + self._read_statuses(inspector, room if self._is_busy else min(quiet, room))

    def progress(self) -> RepairProgress:
        """Return the counts and the failure groups, as of the last poll."""
        counts = Counter(self._statuses.values())
        succeeded, running = sum(counts[each] for each in _SUCCEEDED), len(self._unfinished)
        unwritten = (each for each in self.results.values() if each.target not in self._statuses)
        return RepairProgress(
            tuple(self.results.values()),
            dict(self._statuses),
            succeeded=succeeded,
            failed=len(self._statuses) - succeeded - running,
            running=running,
            queued=counts[status.ENQUEUED],
            not_started=sum(
                each.outcome is not Outcome.SKIPPED or was_not_written(each) for each in unwritten
            ),
            failures=self._failures(),
        )

    def _read_statuses(self, inspector: Inspector, most: int) -> int:
        targets = list(islice(self._unfinished, most))
        found = workflows_by_id(inspector.db, [run_id(self.results[each]) for each in targets])
        before = len(self._unfinished)
        for target in targets:
            self._unfinished.popleft()
            self._record(target, found.get(run_id(self.results[target])))
        self._is_busy = len(self._unfinished) < before
        return len(targets)

    def _record(self, target: str, run: Workflow | None) -> None:
        if run is None and self.results[target].outcome is Outcome.PLANNED:
            del self._statuses[target]  # the log has it as in doubt, and it was never committed
            return
        self._statuses[target] = run.true_status if run else None
        if run and run.status not in status.FINISHED:
            self._unfinished.append(target)
        elif run and run.true_status not in _SUCCEEDED:
            self._to_explain += [(target, run)] * (
                len(self._to_explain) + len(self._explained) < MOST_GROUPED
            )

    def _explain(self, inspector: Inspector, most: int) -> int:
        """Read why some runs failed, and why their originals had. Return the cost in lookups."""
        ended = self._to_explain[:most]
        forked = [target for target, run in ended if run.id != target and target not in self.causes_before]
        originals = workflows_by_id(inspector.db, forked).values()
        causes = read_causes(inspector.db, _failed([*(run for _, run in ended), *originals]))
        self.causes_before |= {each: causes[each] for each in forked if each in causes}
        for target, run in ended:
            cause = causes.get(run.id)
            if cause and not inspector.shows_message(readable=cause.why_unreadable is None):
                cause = cause._replace(message=message_pattern(""))
            self._explained.append((target, run, cause))
        del self._to_explain[:most]
        return len(ended) * LOOKUPS_PER_CAUSE

    def _failures(self) -> tuple[RepairFailure, ...]:
        groups = defaultdict(list)
        for target, run, cause in self._explained:
            same_way = is_same_failure(self.causes_before.get(target), cause)
            groups[run.name, cause.group if cause else run.true_status, same_way].append((run, cause))
        found = [_failure(members, same_way) for (_, _, same_way), members in groups.items()]
        if gone := tuple(run_id(self.results[each]) for each, seen in self._statuses.items() if seen is None):
            found.append(RepairFailure("", None, "deleted, so how it ended is not known", None, gone))
        return tuple(sorted(found, key=lambda each: -len(each.run_ids)))


def is_same_failure(before: FailureCause | None, after: FailureCause | None) -> bool | None:
    """Return whether two failures are in one group, or None if either is missing or cannot be read."""
    if before is None or after is None:
        return None
    if before.step_name == after.step_name and (before.why_unreadable or after.why_unreadable):
        return None
    return before.group == after.group


def _failed(workflows: Iterable[Workflow]) -> list[Workflow]:
    return [each for each in workflows if each.true_status in status.FAILED]


def _failure(members: Sequence[tuple[Workflow, FailureCause | None]], same_way: bool | None) -> RepairFailure:
    (first, cause), ids = members[0], tuple(run.id for run, _ in members)
    if cause is None:
        return RepairFailure(first.name, None, first.true_status, None, ids)
    message = common_message([each.message for _, each in members if each])
    error = ": ".join(filter(None, (cause.error_type, message)))
    return RepairFailure(first.name, cause.step_name, error, same_way, ids)
