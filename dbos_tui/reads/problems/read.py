"""What needs attention now, within the scope."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.diagnosis.errors.failure_groups import Failure
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Failures, Problem
from dbos_tui.model.filters import Filter
from dbos_tui.model.hazards import Hazard
from dbos_tui.model.notes import Note, capped
from dbos_tui.model.words import count_of
from dbos_tui.present.diagnosis import (
    HEALTHY,
    PROBLEM_COLUMNS,
    evidence_lines,
    failures_read_text,
    problem_json,
)
from dbos_tui.present.remedies import with_commands
from dbos_tui.reads.declaration import Answer, Read, ReadParam, TableOutput
from dbos_tui.reads.diagnosis.shared_facts import noting_failure
from dbos_tui.reads.hazards.retry_hazards import RetryHazardCache
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.problems.check import CHECK, as_check
from dbos_tui.reads.problems.failures import FAILURES_PER_READ, FailureCache
from dbos_tui.reads.problems.ignored import IGNORE, IgnoredFailures, ignore_filters
from dbos_tui.reads.problems.rules import failures as failed
from dbos_tui.reads.problems.rules.crashed_process import merge_by_process
from dbos_tui.reads.problems.rules.stuck_work import worst_first
from dbos_tui.reads.problems.successes import RecentRuns
from dbos_tui.reads.problems.work_checks import WorkChecks
from dbos_tui.text.columns import Clock

FAILURE_PROBLEMS = 20
CHILDREN_CHECKED = 200
REFRESH_CHUNKS = 7
FURTHER_CHUNKS = 20
# So that many expected failures do not keep the real ones from being read.
FURTHER_READS_PAST_IGNORED = 9


@dataclass(kw_only=True)
class ProblemsAnswer(Answer[Problem]):
    failures: Failures  # every group, also those too small or too old to be a problem
    ignored: Sequence[Failure] = ()  # those that are recent enough to have been a problem
    is_costly: bool = False  # dead rows multiply the pages that a check visits

    @property
    def other_groups(self) -> list[Problem]:
        """Return the failure groups that are not reported in `rows`, as entries to list after those."""
        listed = {problem.failures.key for problem in self.rows if problem.failures}
        return [failed.listed_group(it, self.failures) for it in self.failures.groups if it.key not in listed]


class ProblemWatch:
    """Finds the problems in a scope. It caches failures and steps, so a poll costs the same at any size."""

    def __init__(self) -> None:
        self._source: object = None
        self._start_afresh(())

    def _start_afresh(self, ignore: Sequence[Filter]) -> None:
        self._ignored = IgnoredFailures(ignore)
        self._checks, self._failures = WorkChecks(self._ignored), FailureCache()
        self._hazards = RetryHazardCache()
        self._others: tuple[list[Problem], list[Note]] | None = None  # from all but the failures

    def read(
        self, inspector: Inspector, *, further: bool = False, ignore: Sequence[Filter] = ()
    ) -> ProblemsAnswer:
        """Return the current problems: those still happening first, then the largest.

        With `further`, only read older failures and add them to the last result. Later reads keep them.
        """
        filters = ignore_filters(inspector, ignore)
        if self._source != (inspector.target, inspector.scope, filters):
            self._source = inspector.target, inspector.scope, filters
            self._start_afresh(filters)
        last = self._others if further else None
        inspector.now()
        recent = RecentRuns(inspector)
        self._others, answer = inspector.db.together(
            lambda: last or self._checks.read(inspector, recent.finished),
            partial(self._read_failures, inspector, recent, refresh=last is None, further=further),
        )
        problems, notes = self._others
        problems = failed.with_stopped_regressions(problems, answer.failures)
        return replace(answer, rows=worst_first([*problems, *answer.rows]), notes=[*notes, *answer.notes])

    def _read_failures(
        self, inspector: Inspector, recent: RecentRuns, *, refresh: bool, further: bool
    ) -> ProblemsAnswer:
        if refresh:
            self._failures.refresh(inspector, REFRESH_CHUNKS)
        if further:
            self._failures.read_further(inspector, FAILURES_PER_READ, FURTHER_CHUNKS)
        notes: list[Note] = []
        ignored: dict[str, Failure] = {}
        with noting_failure("which failures to ignore", notes):
            ignored = self._read_ignored(inspector)
        members = {key: each for key, each in self._failures.members.items() if key not in ignored}
        now, thresholds = inspector.now(), inspector.thresholds
        elsewhere = failed.children_not_listed(members, now, thresholds)
        failures, children, hazards = inspector.db.together(
            partial(self._failures.read_groups, inspector, ignored, recent),
            partial(workflows_by_id, inspector.db, elsewhere[:CHILDREN_CHECKED]),
            partial(self._read_hazards, inspector, members, notes),
        )
        notes += self._failures.notes(inspector)
        cancelled = {each.id for each in children.values() if each.status == status.CANCELLED}
        by_group = failed.find(failures, members, cancelled, hazards, now, thresholds)
        failing = merge_by_process(by_group, members, now)
        if left_out := len(failing[FAILURE_PROBLEMS:]):
            text = f"{count_of(left_out, 'smaller failure group')} not listed as problems"
            notes.append(capped(text, footnote=True))  # they were read, so the check is complete
        in_look_back = [
            it for it in ignored.values() if now - it.failed_at < thresholds.of(it.name).look_back
        ]
        return ProblemsAnswer(failing[:FAILURE_PROBLEMS], notes, failures=failures, ignored=in_look_back)

    def _read_ignored(self, inspector: Inspector) -> dict[str, Failure]:
        """Return the failures to ignore, by ID. They do not count toward the number that a check reads."""
        reads_left = FURTHER_READS_PAST_IGNORED
        while True:
            members = self._failures.members
            ids = self._ignored.among(inspector, {each.id: each.failed_at for each in members.values()})
            has_room = len(members) - len(ids) < FAILURES_PER_READ
            is_short = ids and has_room and not self._failures.covers_look_back(inspector)
            if not (
                is_short and reads_left and len(members) < FAILURES_PER_READ * FURTHER_READS_PAST_IGNORED
            ):
                return {each: members[each] for each in ids}
            self._failures.read_further(inspector, FAILURES_PER_READ, FURTHER_CHUNKS)
            reads_left -= 1

    def _read_hazards(
        self, inspector: Inspector, members: dict[str, Failure], notes: list[Note]
    ) -> dict[str, Hazard]:
        with noting_failure("what a retry would skip", notes):
            return self._hazards.read(inspector, members)
        return {}


_TABLE = TableOutput(PROBLEM_COLUMNS, problem_json)


def _answer(
    inspector: Inspector,
    evidence: bool = False,
    watch: ProblemWatch | None = None,
    further: bool = False,
    check: bool = False,
    ignore: Sequence[Filter] = (),
) -> ProblemsAnswer:
    """Return the problems. A front end that polls passes the same `watch` each time, to reuse its caches."""
    answer = (watch or ProblemWatch()).read(inspector, further=further, ignore=ignore)
    answer.is_costly = inspector.db.schema.unvacuumed
    answer.empty = "Nothing was found to need attention." if answer.notes else HEALTHY
    if answer.ignored:
        answer.notes.append(
            capped(f"{count_of(len(answer.ignored), 'expected failure')} ignored", footnote=True)
        )
    if not answer.failures.complete:
        extent = failures_read_text(answer.failures, Clock(inspector.now()))
        too_old = inspector.now() - (answer.failures.read_back_to or 0) > inspector.thresholds.look_back
        answer.notes.append(capped(f"read {extent}; `failures --limit` reads further", footnote=too_old))
    text = (lambda *_: [answer.empty]) if not answer.rows else evidence_lines if evidence else None
    answer.rows, answer.shape = with_commands(answer.rows, inspector.reach), replace(_TABLE, text=text)
    return as_check(answer) if check else answer


PROBLEMS = Read(
    ("problems",),
    "list what needs attention, ongoing and largest first",
    _answer,
    _TABLE,
    (
        ReadParam("evidence", "also print the evidence and what would help", bool, for_agents=False),
        CHECK,
        IGNORE,
    ),
)
