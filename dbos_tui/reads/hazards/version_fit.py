"""Whether workflows fit the code of the versions that they would move to."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from dbos_tui import payloads
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.payloads import read_payloads
from dbos_tui.db.queries.steps.by_version import RUNS_PER_NAME, read_class_names, read_paths, read_runs
from dbos_tui.diagnosis.restart.version_fit import VersionRuns, judge_fit
from dbos_tui.model.restart import KeptSteps
from dbos_tui.model.scope import Scope
from dbos_tui.model.stored import Slot
from dbos_tui.model.values import Value
from dbos_tui.model.version_fit import Replay, StepSequence, UnknownFitReason, VersionFit
from dbos_tui.model.workflow import Workflow

INPUT_BYTES = 16_000
KINDS_AT_ONCE = 20

# An owner, a class, a workflow name, the version that it has and the one that it would move to.
_MoveKind = tuple[str | None, str, str, str | None, str]


def fits(
    db: Connection, moves: Sequence[tuple[Workflow, str]], cuts: Mapping[str, KeptSteps] | None = None
) -> dict[str, VersionFit]:
    """Return, by ID, whether each workflow's steps would replay on the version paired with it.

    Where `cuts` has an entry, only the steps before its start are judged.
    """
    if not db.schema.has("operation_outputs"):
        return {each.id: VersionFit(Replay.UNKNOWN, UnknownFitReason.UNREADABLE) for each, _ in moves}
    ids = [each.id for each, _ in moves]
    evidence = _Evidence(db, [each for each, _ in moves])
    paths, classes = db.together(partial(read_paths, db, ids), partial(read_class_names, db, ids))
    paths |= {each: _before(paths[each], cut.start) for each, cut in (cuts or {}).items() if each in paths}
    kinds: dict[_MoveKind, list[StepSequence]] = defaultdict(list)
    for each, target in moves:
        kinds[each.app, classes.get(each.id, ""), each.name, each.version, target].append(paths[each.id])

    def judge(kind: _MoveKind) -> dict[str, VersionFit]:
        app, class_name, name, version, target = kind
        new = VersionRuns(evidence.paths(target, app, class_name, name))
        siblings = partial(evidence.paths, version, app, class_name, name, old=True) if version else list
        return _judge_alike(kinds[kind], new, siblings, evidence)

    return {each: fit for found in db.each(judge, kinds, KINDS_AT_ONCE) for each, fit in found.items()}


def _before(path: StepSequence, start: int) -> StepSequence:
    steps = {number: name for number, name in path.steps.items() if number < start}
    return replace(path, steps=steps, failed=path.failed.intersection(steps))


def _judge_alike(
    own: Sequence[StepSequence],
    new: VersionRuns,
    siblings: Callable[[], Sequence[StepSequence]],
    evidence: "_Evidence",
) -> dict[str, VersionFit]:
    """Return by workflow ID whether its steps would replay on the new version. Equal ones are judged once."""

    def old_runs(judged: StepSequence) -> VersionRuns:
        by_id = {path.workflow_id: path for path in (*siblings(), *own[:RUNS_PER_NAME], judged)}
        return VersionRuns(list(by_id.values()))

    alike = defaultdict(list)
    for path in own:
        alike[tuple(path.steps.items()), path.failed, path.is_cut].append(path)
    found: dict[str, VersionFit] = {}
    for paths in alike.values():
        fit = judge_fit(paths[0], new, partial(old_runs, paths[0]), evidence.inputs)
        found |= dict.fromkeys((path.workflow_id for path in paths), fit)
    return found


class _Evidence:
    """Reads and caches the steps and inputs of the runs that workflows are compared with."""

    def __init__(self, db: Connection, moved: Sequence[Workflow]) -> None:
        self._db, self._moved = db, moved
        self._runs = cache(lambda *key: db.once(partial(self._read_runs, *key)))
        self._paths = cache(lambda *key: db.once(partial(self._read_paths, *key)))
        self._inputs: dict[str, Value] = {}

    def paths(
        self, version: str, app: str | None, class_name: str, name: str, old: bool = False
    ) -> list[StepSequence]:
        read: Callable[[], list[StepSequence]] = self._paths(version, app, class_name, name, old)
        return read()

    def _read_runs(self, version: str, old: bool) -> Mapping[tuple[str, str], list[tuple[str | None, str]]]:
        names = {each.name for each in self._moved}
        runs = read_runs(self._db, version, names)
        if old:  # its runs may all lie further back, around the work that it left
            until = max(each.created_at for each in self._moved if each.version == version)
            runs += read_runs(self._db, version, names, until)
        by_name = defaultdict(list)
        for run in dict.fromkeys(runs):
            by_name[run.class_name, run.name].append((run.app, run.id))
        return by_name

    def _read_paths(
        self, version: str, app: str | None, class_name: str, name: str, old: bool
    ) -> list[StepSequence]:
        runs = self._runs(version, old)().get((class_name, name), ())
        ids = [each for owner, each in runs if Scope.of_owner(app).includes(owner)]
        return list(read_paths(self._db, ids).values())

    def inputs(self, paths: Sequence[StepSequence]) -> list[Value]:
        missing = [path.workflow_id for path in paths if path.workflow_id not in self._inputs]
        for workflow_id, stored in read_payloads(self._db, missing, [Slot.INPUT], INPUT_BYTES).items():
            if stored.input:
                payload = payloads.decode(stored.input)
                self._inputs[workflow_id] = payload.value if payload.readable else stored.input.text
        return [self._inputs.setdefault(path.workflow_id, None) for path in paths]
