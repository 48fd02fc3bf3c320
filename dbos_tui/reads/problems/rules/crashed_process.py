"""Workflows of several names that ran out of recovery attempts because one process kept crashing."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from dbos_tui.diagnosis.errors.failure_groups import Failure
from dbos_tui.diagnosis.facts import rough_duration
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Evidence, Problem, Remedy
from dbos_tui.model.times import HOUR
from dbos_tui.model.words import count_of, listed
from dbos_tui.reads.problems.rules.stuck_work import worst_first

# Processes share the default executor ID, so failures further apart than this may have other causes.
SAME_INCIDENT_WITHIN = HOUR

Process = tuple[str | None, str | None, str | None]  # application, version and executor


def merge_by_process(problems: Iterable[Problem], members: Mapping[str, Failure], now: int) -> list[Problem]:
    """Return the failure problems, with those that one crashing process caused replaced by a single one."""
    others: list[Problem] = []
    by_process: dict[Process, list[Problem]] = defaultdict(list)
    for problem in problems:
        process = _crashed_process(problem, members)
        (by_process[process] if process else others).append(problem)
    merged = []
    for own in by_process.values():
        for incident in _incidents(own, members):
            if len(incident) > 1:
                merged.append(_problem(incident, members, now))
            else:
                others += incident
    return merged + list(worst_first(others))


def _to_resume(problems: Iterable[Problem], members: Mapping[str, Failure]) -> list[Failure]:
    """Return the failures that these problems' remedies name, oldest first."""
    failures = (members[each] for it in problems if it.remedy for each in it.remedy.targets)
    return sorted(failures, key=lambda each: (each.failed_at, each.id))


def _crashed_process(problem: Problem, members: Mapping[str, Failure]) -> Process | None:
    """Return the process that held all of a problem's workflows, if they ran out of attempts on one."""
    group, remedy = problem.failures, problem.remedy
    if not (group and group.error_type == status.OUT_OF_ATTEMPTS):
        return None
    if remedy is None or remedy.action != "workflow resume":  # failed parents need a retry instead
        return None
    processes = {(each.app, each.version, each.executor) for each in _to_resume([problem], members)}
    return processes.pop() if len(processes) == 1 else None


def _incidents(problems: Sequence[Problem], members: Mapping[str, Failure]) -> list[list[Problem]]:
    """Split one process's problems wherever their failures lie far apart in time."""
    incidents: list[list[Problem]] = []
    last = 0
    timed = [(_to_resume([each], members), each) for each in problems]
    for failures, problem in sorted(timed, key=lambda pair: pair[0][0].failed_at):
        if not incidents or failures[0].failed_at - last > SAME_INCIDENT_WITHIN:
            incidents.append([])
        incidents[-1].append(problem)
        last = max(last, failures[-1].failed_at)
    return incidents


def _problem(parts: Sequence[Problem], members: Mapping[str, Failure], now: int) -> Problem:
    failures = _to_resume(parts, members)
    first, newest, ids = failures[0], failures[-1], tuple(each.id for each in failures)
    executor = f"executor {first.executor}" if first.executor else "their executor"
    names = listed(sorted({each.name for each in failures}), 3)
    groups = ",".join(sorted({each.cause.group for each in failures}))
    return Problem(
        key=f"{Code.RECOVERY_LOOP} given up {first.id}",
        code=Code.RECOVERY_LOOP,
        summary=f"{count_of(len(ids), 'workflow')} ({names}) ran out of recovery attempts,"
        f" probably because {executor} kept crashing.",
        count=len(ids),
        certain=False,
        evidence=(
            Evidence(
                f"The first, {first.id}, was given up {rough_duration(now - first.failed_at)} ago", first.id
            ),
            Evidence(
                f"The newest, {newest.id}, was given up {rough_duration(now - newest.failed_at)} ago",
                newest.id,
            ),
            Evidence("Each restart uses an attempt of every workflow that the process holds"),
        ),
        remedy=Remedy(
            f"Read the log of {executor}, fix what crashes it, and then resume them",
            "workflow resume",
            ids,
            matched_by=f"group:{groups}",
        ),
        workflow_ids=ids,
        count_capped=any(each.count_capped for each in parts),
        ongoing=any(each.ongoing for each in parts),
    )
