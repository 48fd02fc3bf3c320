"""What a plan says of whether its workflows fit the new version's code, and which a rescue leaves."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from dbos_tui.actions.declaration import Param, Plan
from dbos_tui.actions.draft import Draft
from dbos_tui.actions.workflows.selection import Selection, ids_of, tally_of
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.paths import MOST_STEPS, SEARCHED_ROWS
from dbos_tui.model.fit import Doubt, Fit, Replay
from dbos_tui.model.restart import Cut
from dbos_tui.model.results import Result, Skip
from dbos_tui.model.words import count_of, listed
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.fit import fits

ONLY_MATCHING = Param(
    "only-matching", "Only matching", "leave those whose steps are not seen to match the new version's", bool
)
MOST_WARNINGS = 4

_WILL_FAIL = "Will probably fail on the new version"
_LEFT = {
    Replay.DIVERGES: "its steps probably diverge from the new version's",
    Replay.UNKNOWN: "its steps are not known to match the new version's",
}


def _grounds(fit: Fit, workflow: Workflow, version: str) -> str:
    if found := fit.difference:
        runs = f"{count_of(found.runs, 'run')} on {version} {'has' if found.runs == 1 else 'have'}"
        grounds = f"step {found.function_id} is {found.recorded}, where {runs} {listed(found.instead, 3)}"
        return f"{grounds}, which may be a branch" if fit.doubt else grounds
    if fit.doubt is Doubt.NO_RUNS:
        return f"{version} has no run of {workflow.name} among the newest {SEARCHED_ROWS:,} workflows"
    if fit.doubt is Doubt.TOO_LONG:
        return f"only the first {MOST_STEPS:,} steps were compared"
    if fit.doubt is Doubt.UNREADABLE:
        return "this role cannot read steps"
    return f"no run of {workflow.name} on {version} has gone as far the same way"


def _warnings(lead: str, workflows: Sequence[Workflow], grounds: Mapping[str, str]) -> list[str]:
    alike = defaultdict(list)
    for each in workflows:
        alike[grounds[each.id]].append(each)
    groups = sorted(alike.items(), key=lambda group: -len(group[1]))
    lines = [f"{lead}: {ids_of(those)} ({why})." for why, those in groups[:MOST_WARNINGS]]
    others = [each for _, those in groups[MOST_WARNINGS:] for each in those]
    return [*lines, f"{lead}: {ids_of(others)}."] if others else lines


def warn_of_other_code(
    db: Connection, draft: Draft, forks: Sequence[tuple[Workflow, str | None, Cut]]
) -> None:
    """For forks, each with its version and what it keeps. A fix is usually new, so `unknown` is not news."""
    moves = [(each, to) for each, to, _ in forks if to and each.version and to != each.version]
    if not moves:
        return
    draft.facts.append(("Leaves", tally_of(str(each.version) for each, _ in moves)))
    found = fits(db, moves, {each.id: cut for each, _, cut in forks})
    unfit = [(each, to) for each, to in moves if found[each.id].replay is Replay.DIVERGES]
    grounds = {each.id: _grounds(found[each.id], each, to) for each, to in unfit}
    draft.warnings += _warnings(_WILL_FAIL, [each for each, _ in unfit], grounds)


class Fitting:
    """Of the workflows in a selection that change their version."""

    def __init__(self, db: Connection, selection: Selection, versions: Mapping[str, str | None]) -> None:
        self._selection = selection
        moves = [(each, to) for each in selection.taken if (to := versions[each.id]) and to != each.version]
        self._fits = fits(db, moves)
        self._grounds = {
            each.id: _grounds(self._fits[each.id], each, to)
            for each, to in moves
            if self._fits[each.id].replay is not Replay.MATCHES
        }
        self._left: frozenset[str] = frozenset()

    def leave_all_but_matching(self) -> None:
        reasons = {each: Skip(_LEFT[self._fits[each].replay], why) for each, why in self._grounds.items()}
        self._selection.leave(lambda each: reasons.get(each.id))
        self._left = frozenset(reasons)

    def describe(self, draft: Draft) -> None:
        if not self._fits:
            return
        counts = Counter(fit.replay for fit in self._fits.values())
        tally = ", ".join(f"{each}: {counts[each]:,}" for each in Replay if counts[each])
        verdict = tally if len(self._fits) > 1 else next(iter(counts))
        draft.facts.append(("Replay", f"{verdict} (inferred from the new version's own runs)"))
        for replay, lead in (
            (Replay.DIVERGES, _WILL_FAIL),
            (Replay.UNKNOWN, "Fails if the new version makes other steps, which is not known"),
        ):
            doubted = [each for each in self._selection.taken if self._replay(each.id) is replay]
            draft.warnings += _warnings(lead, doubted, self._grounds)
        if any(each.id in self._grounds for each in self._selection.taken):
            draft.warnings.append(f"--{ONLY_MATCHING.name} leaves those that are not seen to match.")

    def _replay(self, workflow_id: str) -> Replay | None:
        return fit.replay if (fit := self._fits.get(workflow_id)) else None

    def _explained(self, result: Result) -> Result:
        if result.reason or not result.replay:
            return result
        grounds = self._grounds.get(result.target)
        return replace(result, reason=f"{result.replay}: {grounds}" if grounds else str(result.replay))

    def marked(self, plan: Plan) -> Plan:
        """With the verdict on each target, before and after it is applied."""

        def mark(results: Iterable[Result]) -> list[Result]:
            return [replace(result, replay=self._replay(result.target)) for result in results]

        return replace(
            plan,
            targets=tuple(map(self._explained, mark(plan.targets))),
            excused=plan.excused | self._left,
            afterwards=lambda db, results: mark(plan.afterwards(db, results) if plan.afterwards else results),
        )
