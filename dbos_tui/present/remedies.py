"""A remedy as a command that can be pasted into a shell."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from dbos_tui.model.diagnosis import Problem, Reason, Remedy
from dbos_tui.present.copyable_text import flags_for, shell_command

TARGETS_SPELLED_OUT = 10

Finding = TypeVar("Finding", Reason, Problem)


def with_commands(findings: Iterable[Finding], reach: Sequence[str] | None) -> tuple[Finding, ...]:
    """Return the findings with a shell command filled in for each remedy.

    `reach` holds the options that open the database and scope. It is None for an export, which gets no
    commands.
    """
    return tuple(
        replace(each, remedy=_with_command(each.remedy, _filter_for(each), reach))
        if each.remedy and reach is not None
        else each
        for each in findings
    )


def _with_command(remedy: Remedy, matched_by: str | None, reach: Sequence[str]) -> Remedy:
    ways = tuple(_way_with_command(way, reach) for way in remedy.ways)
    return replace(remedy, command=_command(remedy, matched_by, reach) if remedy.action else None, ways=ways)


def _way_with_command(way: Remedy, reach: Sequence[str]) -> Remedy:
    """Return an alternative remedy with its shell command filled in.

    With too many targets to list, the command uses the remedy's filter, or else names only the first few.
    """
    is_long = len(way.targets) > TARGETS_SPELLED_OUT
    first = replace(way, targets=way.targets[:TARGETS_SPELLED_OUT])
    some = f" (the command names {TARGETS_SPELLED_OUT} of {len(way.targets):,})" * (
        is_long and not way.matched_by
    )
    return replace(
        way, text=way.text + some, command=_command(first, way.matched_by if is_long else None, reach)
    )


def _filter_for(finding: Reason | Problem) -> str | None:
    """Return a filter that matches the remedy's targets if they are too many to list, or else None."""
    if not isinstance(finding, Problem) or not finding.remedy:
        return None
    if len(finding.remedy.targets) <= TARGETS_SPELLED_OUT:
        return None
    if finding.remedy.matched_by:
        return finding.remedy.matched_by
    return finding.filter if finding.remedy.targets == finding.workflow_ids else None


def _command(remedy: Remedy, matched_by: str | None, reach: Sequence[str]) -> str | None:
    """Return a remedy's command, with placeholders for the user to fill, or None if it has too many
    targets.
    """
    if not matched_by and len(remedy.targets) > TARGETS_SPELLED_OUT:
        return None
    flags = flags_for(remedy.options)
    flags += (blank for blank in remedy.blanks if blank.startswith("--"))
    flags += [f"--filter={matched_by}"] if matched_by else []
    operands = [
        *(() if matched_by else remedy.targets),
        *(b for b in remedy.blanks if not b.startswith("--")),
    ]
    return shell_command(reach, str(remedy.action), operands, flags)
