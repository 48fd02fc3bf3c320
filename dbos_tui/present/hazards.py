"""Hazards and their ways forward, as commands, as JSON and as lines for a terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from dbos_tui.model.hazards import ASSUMPTIONS, Hazard, OptionValue, WayForward, blocking
from dbos_tui.model.results import Result
from dbos_tui.model.words import listed_briefly
from dbos_tui.present.copyable_text import flags_for, shell_command
from dbos_tui.present.json_documents import Document, result_json
from dbos_tui.text.safe import safe

MOST_GROUPS = 8
TARGETS_SPELLED_OUT = 5


@dataclass(frozen=True)
class Invocation:
    """An action's command line in parts, from which variants are built to suggest for skipped targets."""

    reach: Sequence[str]  # the options that open the same database and scope
    action: str
    targets: Sequence[str] = ()
    filter: str | None = None  # in place of targets
    operands: Sequence[str] = ()  # what follows the target, such as a message
    options: Mapping[str, object] = field(default_factory=dict)  # by flag name
    takes_one_id: bool = False  # so a filter cannot be replaced by the IDs that it matched

    @property
    def command(self) -> str:
        """The command line, without --yes, so that whoever runs it sees the plan and is asked."""
        flags = flags_for({**self.options, **({} if self.filter is None else {"filter": self.filter})})
        return shell_command(self.reach, self.action, [*self.targets, *self.operands], flags)

    def following(self, way: WayForward, targets: Sequence[str]) -> "Invocation":
        """Return the command to suggest for these skipped targets: this one with `way`'s options, or its
        action.
        """
        if way.action and (way.action != self.action or not way.targets):
            return Invocation(self.reach, way.action, way.targets or targets[:1], options=way.options)
        changed = replace(self, options=merged_options(self.options, way.options))
        if not self.action.startswith("workflow") or not targets or (self.takes_one_id and self.filter):
            return changed
        if len(targets) > TARGETS_SPELLED_OUT and self.filter and not needs_named_target(way):
            return changed
        return replace(changed, targets=way.targets or targets[:TARGETS_SPELLED_OUT], filter=None)


class HazardGroup(NamedTuple):
    """Targets that an action skips because of the same hazard, and that get the same advice."""

    hazard: Hazard  # the first target's
    targets: list[str]


def needs_named_target(way: WayForward) -> bool:
    """Return whether a suggested option, such as `--step`, must be given with workflow IDs and not a
    filter.

    It suits only the targets that have the hazard, and would harm the filter's other matches.
    """
    return bool(way.names_target or way.targets or way.action) or "step" in way.options


def merged_options(options: Mapping[str, object], added: Mapping[str, OptionValue]) -> dict[str, object]:
    """Return options with others added. The values of a repeatable option add up."""
    merged = dict(options)
    for name, value in added.items():
        before = merged.get(name, ())
        is_repeatable = isinstance(value, tuple) and isinstance(before, list | tuple)
        merged[name] = tuple(dict.fromkeys((*before, *value))) if is_repeatable else value  # type: ignore[misc]
    return merged


def ways_forward(hazard: Hazard) -> list[WayForward]:
    """Return what the user can do about a hazard: its own suggestions, then overriding it with --allow.

    --allow is not suggested if another run has already done the work, or is doing it.
    """
    allow = {"allow": (hazard.kind.value,)}
    has_own = any(way.options == allow for way in hazard.ways)
    override = [] if has_own or hazard.is_repaired else [WayForward(ASSUMPTIONS[hazard.kind], allow)]
    return [*hazard.ways, *override]


def _to_get_past(hazards: Iterable[Hazard]) -> list[Hazard]:
    """Return the hazards that block a target.

    If any says that another run has done the work or is doing it, return only those.
    """
    blockers = blocking(hazards)
    return [each for each in blockers if each.is_repaired] or blockers


def hazard_groups(results: Iterable[Result], of_the_plan: Iterable[Hazard] = ()) -> list[HazardGroup]:
    """Group skipped targets by the hazard that blocks them, largest group first.

    A blocking hazard in `of_the_plan` that no group has gets a group with no targets.
    """
    groups: dict[object, HazardGroup] = {}
    for result in results:
        for hazard in _to_get_past(result.hazards):
            key = hazard.kind, hazard.summary, tuple((way.condition, way.targets) for way in hazard.ways)
            groups.setdefault(key, HazardGroup(hazard, [])).targets.append(result.target)
    listed = {group.hazard for group in groups.values()}
    others = [HazardGroup(hazard, []) for hazard in blocking(of_the_plan) if hazard not in listed]
    return sorted([*groups.values(), *others], key=lambda group: -len(group.targets))


def hazard_json(hazard: Hazard, invocation: Invocation, result: Result) -> Document:
    ways, targets = ways_forward(hazard) if hazard in _to_get_past(result.hazards) else [], [result.target]
    return {
        "name": hazard.kind,
        "summary": hazard.summary,
        "evidence": hazard.evidence,
        "allowed": hazard.allowed,
        "ways": [
            {
                "condition": way.condition,
                "command": invocation.following(way, targets).command if way.is_command else None,
            }
            for way in ways
        ],
    }


def results_json(results: Iterable[Result], invocation: Invocation) -> list[Document]:
    """Return the results of an action, each with the details of its hazards."""
    return [
        {
            **result_json(result),
            "hazard_details": [hazard_json(hazard, invocation, result) for hazard in result.hazards],
        }
        for result in results
    ]


def way_lines(hazard: Hazard, invocation: Invocation, targets: Sequence[str]) -> Iterator[str]:
    """Yield the lines of each suggestion for getting past a hazard: when it applies, then its command if
    any.
    """
    for way in ways_forward(hazard):
        condition = safe(way.condition[0].upper() + way.condition[1:])
        yield f"  {condition}{':' if way.is_command else '.'}"
        if way.is_command:
            yield f"    {invocation.following(way, targets).command}"


def advice_lines(groups: Sequence[HazardGroup], invocation: Invocation, *, headed: bool) -> Iterator[str]:
    """Yield lines that say why each group of targets was skipped, and what the user can do about it.

    Unless `headed`, omit the first group's reason.
    """
    headed = headed or not (groups and ways_forward(groups[0].hazard))
    groups = [each for each in groups if ways_forward(each.hazard)]
    for index, (hazard, targets) in enumerate(groups[:MOST_GROUPS]):
        if headed or index:
            who = f"{listed_briefly(targets)}: " if targets else ""
            yield ""
            yield safe(f"{who}{hazard.kind}: {hazard if len(targets) < 2 else hazard.summary}")
        yield from way_lines(hazard, invocation, targets)
    if len(groups) > MOST_GROUPS:
        yield f"\n{len(groups) - MOST_GROUPS:,} more: --dry-run --json gives the ways forward for each."
