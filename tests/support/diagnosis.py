"""Runs `why` and `problems` on a database at a chosen time."""

import time

import pytest

from dbos_tui.actions.catalog import ACTIONS
from dbos_tui.model.filters import parse_filter
from dbos_tui.model.times import MINUTE
from dbos_tui.reads.diagnosis.why import WHY
from dbos_tui.reads.problems.read import ProblemWatch
from tests.support import PYTHON, TYPESCRIPT
from tests.support.reading import inspect

# Both languages and both databases. The standard history covers the other pairs.
PLATFORMS = [
    pytest.param((PYTHON, "sqlite"), id="python-sqlite"),
    pytest.param((TYPESCRIPT, "postgres"), id="typescript-postgres"),
]
_TIMES = {
    "workflow_status": ("created_at", "updated_at", "started_at_epoch_ms", "completed_at"),
    "operation_outputs": ("started_at_epoch_ms", "completed_at_epoch_ms"),
    "application_versions": ("created_at", "version_timestamp"),
}


def now():
    return round(time.time() * 1000)


def move_back(database, minutes):
    """Shift the times of workflows, steps and versions into the past by this many minutes."""
    for table, columns in _TIMES.items():
        database.execute(
            f"UPDATE {table} SET " + ", ".join(f"{c} = {c} - {minutes * MINUTE}" for c in columns)
        )


def check_evidence_and_remedy(finding):
    """Assert that a finding has evidence that can be opened, and that its remedy fits a real action."""
    assert any(each.workflow_id or each.queue or each.filter for each in finding.evidence) or finding.filter
    for each in finding.evidence:
        assert each.filter is None or parse_filter(each.filter).terms
    remedy = finding.remedy
    if remedy is None or remedy.action is None:
        return
    (action,) = (each for each in ACTIONS if each.name == remedy.action)
    flags = {blank[2:].partition("=")[0] for blank in remedy.blanks if blank.startswith("--")}
    assert {*remedy.options, *flags} <= {param.name for param in action.params if not param.positional}
    assert len(remedy.blanks) - len(flags) == sum(param.positional for param in action.params)
    assert len(remedy.targets) == 1 or (remedy.targets and action.many)


class Scene:
    """Diagnoses a database as if the time were some minutes after `at`."""

    def __init__(self, database, at=None):
        self.database = database
        self.at = at or now()

    def inspector(self, minutes=0, *apps):
        return inspect(self.database, *apps, clock=lambda: self.at + round(minutes * MINUTE))

    def why(self, workflow_id, minutes=0):
        with self.inspector(minutes) as inspector:
            verdict = WHY(inspector, workflow_id).only[1]
        for reason in verdict.reasons:
            check_evidence_and_remedy(reason)
        return verdict

    def reason(self, workflow_id, code, minutes=0):
        (found,) = (each for each in self.why(workflow_id, minutes).reasons if each.code == code)
        return found

    def codes(self, workflow_id, minutes=0):
        """Return the reason codes in order as one string, with `!` after trouble and `?` after an
        inference.
        """
        reasons = self.why(workflow_id, minutes).reasons
        return " ".join(f"{each.code}{'!' * each.trouble}{'?' * (not each.certain)}" for each in reasons)

    def problems(self, minutes=0, *apps):
        with self.inspector(minutes, *apps) as inspector:
            problems = ProblemWatch().read(inspector).rows
        for problem in problems:
            check_evidence_and_remedy(problem)
        return problems

    def trouble(self, minutes=0, *apps):
        """Return the code and the schedule or workflow IDs of each problem other than failures."""
        return [
            (problem.code.value, problem.schedule or " ".join(sorted(problem.workflow_ids)))
            for problem in self.problems(minutes, *apps)
            if problem.failures is None
        ]


def opened(finding):
    """Return the IDs of the workflows that a finding's evidence points to."""
    return [each.workflow_id for each in finding.evidence if each.workflow_id]


def history_scene(database):
    """Return a scene set just after the standard history's last update, with its schedules paused."""
    if "workflow_schedules" in database.tables():
        database.execute("UPDATE workflow_schedules SET status = 'PAUSED'")
    return Scene(database, round(database.value("SELECT max(updated_at) FROM workflow_status")) + 5_000)
