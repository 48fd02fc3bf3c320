"""Resume, and the rescue of work that is stranded on a version with no executor."""

from collections import defaultdict
from collections.abc import Sequence

from dbos_tui.actions.declaration import FORCE, Param, Plan, Request
from dbos_tui.actions.draft import Draft, text_of
from dbos_tui.actions.workflows.awaited import awaited_children
from dbos_tui.actions.workflows.fitting import ONLY_MATCHING, Fitting
from dbos_tui.actions.workflows.guard import Change, no_new_forks, on_workflow
from dbos_tui.actions.workflows.placement import APP_VERSION, Placement
from dbos_tui.actions.workflows.selection import Selection, ids_of, tally_of
from dbos_tui.actions.workflows.sleepers import asleep_until
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.lineage import forks_of
from dbos_tui.db.queries.reruns import outdated_reads
from dbos_tui.db.writes.deletions import delete_steps
from dbos_tui.db.writes.statuses import enqueue_again, set_columns
from dbos_tui.model import status
from dbos_tui.model.errors import UsageError
from dbos_tui.model.results import Skip
from dbos_tui.model.times import full_time
from dbos_tui.model.words import sampled
from dbos_tui.model.workflow import Workflow

_GONE = Param("executor-gone", "Executor is gone", "confirm that nothing is running the PENDING ones", bool)
_WITHOUT_CHILDREN = Param(
    "without-children", "Without children", "leave the cancelled children that it awaits", bool
)

_HAS_FORK = "it has a fork, and both would run; --force goes ahead"
_AWAITS_CANCELLED = "it would fail on a cancelled child that is not resumed; --without-children goes ahead"


def _why_not(workflow: Workflow, version: str | None, *, rescuing: bool) -> str | None:
    if workflow.status == status.SUCCESS:
        return "it has already succeeded"
    if workflow.status == status.ERROR:
        return "it ended in ERROR, which is for retry"
    if workflow.status == status.ENQUEUED and not workflow.queue:
        return None
    if rescuing:
        # This is what makes a second rescue harmless: by then the new version may be running it.
        on_version = workflow.is_active and workflow.version == version
        return Skip("it is already on that version", version) if on_version else None
    return "it is already ENQUEUED" if workflow.status == status.ENQUEUED else None


class _Resumption:
    """Which workflows a resume takes, and the version that each goes to."""

    def __init__(self, db: Connection, request: Request) -> None:
        self._db, self._request = db, request
        self.asked = text_of(request, APP_VERSION.name)
        self.selection, self.placement = Selection(db, request), Placement(db)
        self.versions: dict[str, str | None] = {}
        self.forks: dict[str, list[Workflow]] = {}
        self.needs: dict[str, list[str]] = defaultdict(list)  # the cancelled descendants that each awaits
        self.unready: list[Workflow] = []  # awaited, but staying as they are

        refusals = self._place(self.selection.taken)
        self.objection = next(iter(refusals.values())) if refusals and not self.selection.taken else None
        self._leave_unfit(self.selection.taken)
        self._take_awaited()
        self.fitting = Fitting(db, self.selection, self.versions)
        if request.options.get(ONLY_MATCHING.name):
            self.fitting.leave_all_but_matching()
        self._leave_those_that_would_fail()

    def taker(self, workflow: Workflow) -> str | None:
        return self.placement.taker(workflow, self._request.scope)

    def _place(self, workflows: Sequence[Workflow]) -> dict[str, str]:
        refusals, scope, forced = {}, self._request.scope, self._request.forced
        for each in workflows:
            self.versions[each.id], refusal = (
                self.placement.resolve_in_place(self.asked, each, scope, forced=forced)
                if self.asked
                else (each.version, None)
            )
            if refusal:
                refusals[each.id] = refusal
        self.selection.leave(lambda each: refusals.get(each.id))
        return refusals

    def _leave_unfit(self, workflows: Sequence[Workflow]) -> None:
        rescuing = bool(self.asked)
        reasons = {each.id: _why_not(each, self.versions[each.id], rescuing=rescuing) for each in workflows}
        self.forks |= forks_of(self._db, [each for each, reason in reasons.items() if not reason])
        if not self._request.forced:
            forked = reasons.keys() & self.forks.keys()
            reasons |= {each: Skip(_HAS_FORK, ids_of(self.forks[each])) for each in forked}
        self.selection.leave(lambda each: reasons.get(each.id))

    def _take_awaited(self) -> None:
        """A workflow that reads the result of a cancelled child fails."""
        level, asked_for = self.selection.taken, set(self._request.targets)
        above = {each.id: each for each in level}  # the nearest that is resumed, at or above each
        while level:
            met, added = [], []
            for parent_id, children in awaited_children(self._db, level).items():
                parent = above[parent_id]
                for child in children:
                    is_taken = child.status == status.CANCELLED and (
                        child.id in asked_for or not self._request.options.get(_WITHOUT_CHILDREN.name)
                    )
                    if is_taken:
                        self.needs[parent.id].append(child.id)
                    elif child.status in status.FOR_RESUME:
                        self.unready += [] if child.id in asked_for else [child]
                    if child.id in above or not (is_taken or child.is_active):
                        continue
                    above[child.id] = child if is_taken else parent
                    met.append(child)
                    if is_taken and child.id not in asked_for:
                        added.append(child)
                        moves = self.asked and child.app == parent.app
                        self.versions[child.id] = self.versions[parent.id] if moves else child.version
            self.selection.add(added)
            self._leave_unfit(added)
            level = met

    def _leave_those_that_would_fail(self) -> None:
        while True:
            taken = {each.id for each in self.selection.taken}
            stuck = {
                parent: Skip(_AWAITS_CANCELLED, child)
                for parent in taken & self.needs.keys()
                for child in self.needs[parent]
                if child not in taken and not self._request.options.get(_WITHOUT_CHILDREN.name)
            }
            needed = {child for parent in taken for child in self.needs.get(parent, ())}
            idle = taken - needed - set(self._request.targets)
            if not (reasons := dict.fromkeys(idle, "the workflow that awaits it is left alone") | stuck):
                return
            self.selection.leave(lambda each: reasons.get(each.id))

    def write(self, db: Connection, rows: Sequence[Workflow]) -> None:
        alike = defaultdict(list)
        for row in rows:
            alike[self.versions[row.id], bool(self.asked) and row.status == status.DELAYED].append(row.id)
        for (version, stays_delayed), ids in alike.items():
            (set_columns if stays_delayed else enqueue_again)(db, ids, {"application_version": version})
        delete_steps(db, outdated_reads(db, [row.id for row in rows if row.status == status.CANCELLED]))


def _plan(db: Connection, request: Request) -> Plan:
    if request.options.get(ONLY_MATCHING.name) and not text_of(request, APP_VERSION.name):
        raise UsageError("--only-matching needs --app-version, the version to compare with")
    resumption = _Resumption(db, request)
    selection, placement, taken = resumption.selection, resumption.placement, resumption.selection.taken
    facts, warnings = placement.describe(
        [(each, resumption.taker(each), resumption.versions[each.id]) for each in taken]
    )
    draft = Draft("", selection.headline("Resume"), facts, [*selection.notes_on_owners(db), *warnings])
    owners = (each.app for each in selection.found.values())
    draft.suggestions[APP_VERSION.name] = placement.version_suggestions(owners)
    draft.defaults[APP_VERSION.name] = "its own"
    _describe(db, request, draft, resumption)
    rechecks = [no_new_forks(resumption.forks), placement.recheck]
    change = Change(taken, resumption.write, rechecks, resumption.needs, moves_payloads=False)
    return resumption.fitting.marked(draft.plan(selection.results(), change.batches, resumption.objection))


def _describe(db: Connection, request: Request, draft: Draft, resumption: _Resumption) -> None:
    selection, rescuing = resumption.selection, resumption.asked
    taken, asked_for = selection.taken, set(request.targets)
    if len(taken) > 1:
        draft.facts.insert(0, ("Status", tally_of(each.status for each in taken)))
    if added := [each for each in taken if each.id not in asked_for]:
        draft.facts.append(("With children", f"{ids_of(added)}: cancelled, and a parent may await them"))
    cancelled = [each.id for each in taken if each.status == status.CANCELLED]
    if reads := outdated_reads(db, cancelled, resumed=set(cancelled)):
        parents = sampled(list(dict.fromkeys(parent for parent, _ in reads)))
        draft.facts.append(("Forgets", f"that it found its child cancelled: {parents}"))
    if rescuing and taken:
        draft.facts.append(("Leaves", tally_of(each.version or "no version" for each in taken)))
    resumption.fitting.describe(draft)
    # Work that was cancelled while it waited on its queue has had no attempt.
    interrupted = [each for each in taken if each.status == status.CANCELLED and each.recovery_attempts]
    concerns = {
        "Will run as well as its fork": [each for each in taken if each.id in resumption.forks],
        "Keeps its delay" if rescuing else "Starts now, before its delay is over": [
            each for each in taken if each.status == status.DELAYED
        ],
        "A parent that has failed stays so until it is retried": [
            parent for parent in selection.parents_left(db) if parent.status == status.ERROR
        ],
        "It fails if it awaits a child that is not resumed": resumption.unready if taken else [],
        "A step that was in flight when it was cancelled can run twice": interrupted,
    }
    draft.warnings += [f"{concern}: {ids_of(those)}." for concern, those in concerns.items() if those]
    if asleep := asleep_until(db, interrupted):
        draft.warnings.append(
            f"If its process is alive, it is still asleep there, and the step after the sleep can run twice:"
            f" {sampled(list(asleep))}. To avoid that, resume after {full_time(max(asleep.values()))}."
        )
    if pending := [each for each in taken if each.status == status.PENDING]:
        executors = tally_of(each.executor or "unknown" for each in pending)
        draft.warnings.append(
            f"PENDING on executor {executors}. Confirm that it is gone: if not, a step may run twice."
        )
        draft.confirm_word = None if request.options.get(_GONE.name) else "gone"


RESUME = on_workflow(
    "resume",
    "Resume workflow",
    "continue cancelled or stranded workflows from their last step",
    plan=_plan,
    params=(APP_VERSION, ONLY_MATCHING, _GONE, _WITHOUT_CHILDREN, FORCE),
    many=True,
    key="r",
)
