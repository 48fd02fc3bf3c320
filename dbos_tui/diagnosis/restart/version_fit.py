"""Judging a workflow's steps by the runs of the version that it would move to.

Replay fails where the code asks for another name than the one recorded at a function ID. A step that the
new version's runs lack is either changed code or a branch that they did not take, and only the old
version's runs can tell the two apart: a branch would have sent some of those the other way too.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from math import comb

from dbos_tui.model.values import Arguments, Record, Value
from dbos_tui.model.version_fit import Replay, StepDivergence, StepSequence, UnknownFitReason, VersionFit
from dbos_tui.payloads.notation import atom
from dbos_tui.payloads.tree import BRANCHES, children

# The odds against a branch sending every old run one way and every new run the other.
ODDS_ANYWHERE = 10_000
ODDS_WITHOUT_BRANCHES = 4  # where no run of either version has varied up to this step
# Fewer runs may all be one smoke test, so their inputs are looked at.
TYPICAL_RUNS = 20

_PATCH = "DBOS.patch"

Transition = tuple[str | None, int, str]  # a step's name, and the distance to a later one and its name
Inputs = Callable[[Sequence[StepSequence]], Sequence[Value]]


def _transitions(path: StepSequence) -> Iterator[tuple[int, Transition]]:
    """Yield each step's ID with its transition: the previous step's name, the ID distance and its own
    name.
    """
    before_id, before = -1, None
    for step_id, name in path.steps.items():
        yield step_id, (before, step_id - before_id, name)
        before_id, before = step_id, name


class VersionRuns:
    """The step sequences that one workflow name has recorded on one version."""

    def __init__(self, paths: Sequence[StepSequence]) -> None:
        self.paths = paths
        self._made: dict[Transition, bool] = {}

    def made(self, move: Transition) -> bool:
        """Return whether any run has this transition between two steps, at any position."""
        before, gap, name = move
        if move not in self._made:
            self._made[move] = any(
                step_id - gap == -1 if before is None else path.steps.get(step_id - gap) == before
                for path in self.paths
                for step_id, each in path.steps.items()
                if each == name
            )
        return self._made[move]

    @cached_property
    def choices(self) -> set[Transition]:
        """Return the step-to-step transitions at which the code is seen to branch.

        There, runs with the same earlier steps called different next steps, as at the end of a loop.
        """
        places: dict[tuple[int, Transition], int] = {}
        ways: dict[int, set[Transition]] = defaultdict(set)
        for path in self.paths:
            place = 0
            for _, move in _transitions(path):
                ways[place].add(move)
                place = places.setdefault((place, move), len(places) + 1)
        return {move for moves in ways.values() if len({name for *_, name in moves}) > 1 for move in moves}


def judge_fit(
    own: StepSequence, new: VersionRuns, old: Callable[[], VersionRuns], inputs: Inputs
) -> VersionFit:
    """Return whether a workflow's recorded steps would replay on the version that produced `new`.

    `old` gives the runs of the version that recorded `own`, itself included. It is called only on a
    mismatch.
    """
    if not new.paths:
        return VersionFit(Replay.UNKNOWN, UnknownFitReason.NO_RUNS)
    alike, moves = new.paths, list(_transitions(own))
    for index, (step_id, move) in enumerate(moves):
        if same := [path for path in alike if path.steps.get(step_id) == move[2]]:
            alike = same
            continue
        ways = {move, *((*move[:2], path.steps[step_id]) for path in alike if step_id in path.steps)}
        if ways <= new.choices and all(new.made(later) for _, later in moves[index:]):
            break  # more turns of a loop, or another mix of branches
        return _at_difference(own, step_id, move, new, old(), inputs)
    return VersionFit(Replay.UNKNOWN, UnknownFitReason.TOO_LONG) if own.is_cut else VersionFit(Replay.MATCHES)


def _at_difference(
    own: StepSequence, step_id: int, move: Transition, new: VersionRuns, old: VersionRuns, inputs: Inputs
) -> VersionFit:
    """Judge a recorded step that the new version's runs lack: changed code, or perhaps only a branch."""
    earlier = {each: name for each, name in own.steps.items() if each < step_id}

    def came_the_same_way(path: StepSequence) -> bool:
        return step_id in path.steps and all(
            path.steps.get(each) == name and (each in path.failed) == (each in own.failed)
            for each, name in earlier.items()
        )

    theirs, ours = (list(filter(came_the_same_way, runs.paths)) for runs in (new, old))
    if not theirs:
        return VersionFit(Replay.UNKNOWN, UnknownFitReason.NOT_THAT_FAR)
    instead, before = ({path.steps[step_id] for path in paths} for paths in (theirs, ours))
    difference = StepDivergence(step_id, move[2], tuple(sorted(instead)), len(theirs))
    could_be_either = (
        instead & before
        or any(name.startswith(_PATCH) for name in (*instead, move[2]))
        or new.made(move)
        or any(old.made((*move[:2], name)) for name in instead)
    )
    is_straight = (
        len(instead) == len(before) == 1
        and not (instead | before) & set(earlier.values())
        and not any(path.is_concurrent for path in (*theirs, *ours))
        and all(
            path.steps.get(each, name) == name
            for path in (*new.paths, *old.paths)
            for each, name in earlier.items()
        )
    )
    odds = comb(len(theirs) + len(ours), len(ours))
    if (
        could_be_either
        or odds < (ODDS_WITHOUT_BRANCHES if is_straight else ODDS_ANYWHERE)
        or (len(theirs) < TYPICAL_RUNS and _inputs_differ(inputs(theirs), inputs(ours)))
    ):
        return VersionFit(Replay.UNKNOWN, UnknownFitReason.MAY_BE_BRANCH, difference)
    return VersionFit(Replay.DIVERGES, None, difference)


def _inputs_differ(new: Sequence[Value], old: Sequence[Value]) -> bool:
    """Return whether a field has one value in all new inputs and no old one, so that code may branch on
    it.
    """
    theirs, ours = ([dict(_fields(value)) for value in values] for values in (new, old))
    return any(
        len(values := {each.get(place) for each in theirs}) == 1
        and all(each.get(place) not in values for each in ours)
        for place in {place for each in (*theirs, *ours) for place in each}
    )


def _fields(root: Value) -> Iterator[tuple[tuple[object, ...], str]]:
    """Yield the path and text of every scalar in a value."""
    waiting: list[tuple[tuple[object, ...], Value]] = [((), root)]
    while waiting:
        place, value = waiting.pop()
        if type(value) not in BRANCHES:
            yield place, atom(value)
            continue
        parts: Iterable[tuple[object, Value]] = enumerate(children(value))
        match value:
            case dict(named) | Record(_, named):
                parts = named.items()
            case Arguments(positional, named):
                parts = [*enumerate(positional), *named.items()]
        waiting += (((*place, key), part) for key, part in parts)
