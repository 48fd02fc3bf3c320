"""The state of each version, and the last sign of life of each executor."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from dbos_tui.diagnosis.facts import Facts
from dbos_tui.model.resources import marked_latest
from dbos_tui.model.scope import Scope
from dbos_tui.model.situation import Sign
from dbos_tui.model.workflow import Workflow
from dbos_tui.model.workforce import ExecutorLife, Held, VersionLife, VersionState


def standing_for(held: Held) -> Workflow:
    """A workflow with the times of the one that has waited longest."""
    return Workflow("", held.status, "", held.oldest, held.oldest, held.app, held.version)


def version_lives(facts: Facts, held: Sequence[Held], scope: Scope) -> tuple[VersionLife, ...]:
    """A version that nobody owns, or work that nobody has claimed, goes by the name alone."""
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
    return tuple(
        _life(facts, work[name], signs[name], app, name, is_latest)
        for app, name, is_latest in known
        if scope.includes(app)
    )


def _is_of(app: str | None, version: str, row: Held | Sign) -> bool:
    return row.version == version and Scope.of_owner(app).includes(row.app)


def _life(
    facts: Facts, held: Sequence[Held], signs: Sequence[Sign], app: str | None, name: str, is_latest: bool
) -> VersionLife:
    work = [each for each in held if _is_of(app, name, each)]
    seen = max((sign.at for sign in signs if _is_of(app, name, sign)), default=None)
    if is_latest or not work:
        state = VersionState.LATEST if is_latest else VersionState.DRAINED
    else:
        state = VersionState.STRANDED if facts.is_stranded(standing_for(work[0])) else VersionState.DRAINING
    return VersionLife(app, name, state, seen, sum(each.count for each in work))


def executor_lives(facts: Facts, held: Sequence[Held], scope: Scope) -> tuple[ExecutorLife, ...]:
    signs = sorted(facts.recent.signs, key=lambda sign: sign.at)
    seen = {(sign.app, sign.version, sign.executor): sign.at for sign in signs if scope.includes(sign.app)}
    holds: Counter[tuple[str | None, str | None, str | None]] = Counter()
    for each in held:
        holds[each.app, each.version, each.executor] += each.count
    lives = (
        ExecutorLife(
            *key[:2],
            key[2],
            seen.get(key),
            holds[key],
            facts.now - seen.get(key, 0) >= facts.thresholds.silence,
        )
        for key in {*seen, *holds}
        if key[2] is not None
    )
    return tuple(sorted(lives, key=lambda life: (-(life.last_seen or 0), life.id)))
