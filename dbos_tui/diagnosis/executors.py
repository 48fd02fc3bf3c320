"""The state of each version, and the last sign of life of each executor."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from dbos_tui.diagnosis.facts import Facts
from dbos_tui.model.diagnosis_facts import ExecutorActivity
from dbos_tui.model.executors import ExecutorSummary, UnfinishedCount, VersionState, VersionSummary
from dbos_tui.model.resources import marked_latest
from dbos_tui.model.scope import Scope
from dbos_tui.model.workflow import Workflow

ExecutorKey = tuple[str | None, str | None, str | None]  # application, version and ID


def placeholder_workflow(held: UnfinishedCount) -> Workflow:
    """Return a placeholder workflow for a group of unfinished ones, with the times of the oldest."""
    return Workflow("", held.status, "", int(held.oldest), int(held.oldest), held.app, held.version)


def version_activity(
    facts: Facts, held: Sequence[UnfinishedCount], scope: Scope, *, capped: bool
) -> list[VersionSummary]:
    """Return each version in scope with its state, last activity and number of unfinished workflows.

    A version with no owner, or unclaimed work, is matched by the version's name alone.
    """
    known = [(v.app, v.name, is_latest) for v, is_latest in marked_latest(facts.versions, scope)]
    owners, work, signs = defaultdict(list), defaultdict(list), defaultdict(list)  # by the version's name
    for app, name, _ in known:
        owners[name].append(app)
    for sign in facts.recent.signs:
        signs[sign.version].append(sign)
    for each in held:
        work[each.version].append(each)
        if each.version and not any(_is_of(app, each.version, each) for app in owners[each.version]):
            known.append((each.app, each.version, False))
            owners[each.version].append(each.app)
    registered = {(each.app, each.name): each for each in facts.versions if facts.features.versions}

    def life(app: str | None, name: str, is_latest: bool) -> VersionSummary:
        own = [each for each in work[name] if _is_of(app, name, each)]
        seen = max((sign.at for sign in signs[name] if _is_of(app, name, sign)), default=None)
        state = VersionState.LATEST if is_latest else _state_of_replaced(facts, own)
        in_flight, is_pinned = sum(each.total for each in own), is_latest and facts.is_pinned(app, name)
        return VersionSummary(
            app, name, state, seen, in_flight, capped, registered.get((app, name)), is_pinned
        )

    return [life(app, name, is_latest) for app, name, is_latest in known if scope.includes(app)]


def _is_of(app: str | None, version: str, row: UnfinishedCount | ExecutorActivity) -> bool:
    return row.version == version and Scope.of_owner(app).includes(row.app)


def _state_of_replaced(facts: Facts, work: Sequence[UnfinishedCount]) -> VersionState:
    if not work:
        return VersionState.DRAINED
    return (
        VersionState.STRANDED if facts.is_stranded(placeholder_workflow(work[0])) else VersionState.DRAINING
    )


def executor_activity(
    facts: Facts, held: Sequence[UnfinishedCount], scope: Scope
) -> tuple[ExecutorSummary, ...]:
    """Return each executor in scope with its last activity and unfinished work, last active first."""
    signs = sorted(facts.recent.signs, key=lambda sign: sign.at)
    seen = {(sign.app, sign.version, sign.executor): sign.at for sign in signs if scope.includes(sign.app)}
    holds: Counter[ExecutorKey] = Counter()
    for each in held:
        holds[each.app, each.version, each.executor] += each.total
    lives = []
    for key in {*seen, *holds, *_connected_without_work(facts, scope, {*seen, *holds})}:
        app, version, executor = key
        is_connected = facts.connected.includes(executor, version)
        is_silent = facts.now - seen.get(key, 0) >= facts.thresholds.silence and not is_connected
        if executor is not None:
            life = ExecutorSummary(app, version, executor, seen.get(key), holds[key], is_silent, is_connected)
            lives.append(life)
    return tuple(sorted(lives, key=lambda life: (-(life.last_seen or 0), life.id)))


def _connected_without_work(facts: Facts, scope: Scope, known: set[ExecutorKey]) -> list[ExecutorKey]:
    """Return the executors in scope that are connected but appear in no workflow row."""
    owners = {each.name: each.app for each in facts.versions}
    others = facts.connected.on_versions(owners) - {(executor, version) for _, version, executor in known}
    return [(owners[version], version, it) for it, version in others if scope.includes(owners[version])]
