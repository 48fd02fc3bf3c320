"""Chooses and checks the owner, version and queue of work that is started or run again."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import NamedTuple

from dbos_tui.actions.declaration import ActionParam
from dbos_tui.actions.sdk_detection import owned_by, sdks_of
from dbos_tui.actions.workflows.selection import SAMPLE, tally_of
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.applications.versions import read_versions
from dbos_tui.db.queries.queues.listing import queue_from_row, select_queues
from dbos_tui.db.queries.schedules.runs import ExampleRun, recent_example_runs
from dbos_tui.diagnosis.hazards.other_actions import unknown_version
from dbos_tui.model.hazards import Hazard, HazardKind, WayForward
from dbos_tui.model.resources import Limits, Queue, Version, latest_version
from dbos_tui.model.scope import Scope
from dbos_tui.model.words import listed
from dbos_tui.model.workflow import INTERNAL_QUEUE, Workflow
from dbos_tui.sdk.declaration import Sdk
from dbos_tui.sdk.languages import sdk_that_wrote

LATEST = "latest"
MOST_SUGGESTIONS = 50

APP_VERSION = ActionParam("app-version", "Version", f"the version to run it on, or '{LATEST}'", metavar="V")


class ResolvedVersion(NamedTuple):
    """The version that `--app-version` names, or the reason why it names none."""

    version: str | None
    refusal: str | None = None  # why it stands for none
    hazard: Hazard | None = None  # if no process has registered it


def queue_of(workflow: Workflow) -> str:
    return workflow.queue or INTERNAL_QUEUE


def _ask_for_app(rivals: Sequence[str]) -> str:
    return (
        f"it is unclaimed, and each of {listed(rivals, SAMPLE)} has its own latest version: choose with --app"
    )


class Placement:
    """The registered versions and queues, read once, to decide where a plan's workflows will run."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._versions = read_versions(db)
        self._named: dict[str, list[Version]] = defaultdict(list)
        for version in self._versions:
            self._named[version.name].append(version)
        self.owners = sorted({version.app for version in self._versions if version.app is not None})
        self._sdks: dict[str, list[Sdk]] = {}
        self._latest: dict[str | None, str | None] = {}

    def latest(self, owner: str | None) -> str | None:
        """Return the name of the latest version among the owner's and the unowned ones, or None.

        Unclaimed work runs on the latest version of the application that takes it. If several could, this
        is the latest unowned version, and `competing_apps` names them.
        """
        if owner not in self._latest:
            taker = owner or (self.owners[0] if self.owners and not self.competing_apps(None) else None)
            version = latest_version(self._versions, Scope.only(taker))
            self._latest[owner] = version.name if version else None
        return self._latest[owner]

    def fork_owner_and_version(self, original: Workflow, scope: Scope) -> tuple[str | None, str | None]:
        """Return the default owner and version for a fork of this workflow.

        An unclaimed workflow stays unclaimed if an application of another language could take it.
        """
        if original.app is not None or not self._db.schema.has("workflow_status", "application_name"):
            return original.app, self.latest(original.app) or original.version
        takers = [scope.only_app] if scope.only_app else self.owners
        if any(self._is_other_language(original, taker) for taker in takers):
            unowned = latest_version(self._versions, Scope.only(None))
            return None, unowned.name if unowned else original.version
        return scope.only_app, self.latest(scope.only_app) or original.version

    def _is_other_language(self, workflow: Workflow, app: str) -> bool:
        """Return whether the workflow is known to come from an SDK that this application does not use."""
        if app not in self._sdks:
            self._sdks[app] = sdks_of(self._db, owned_by(self._specimens, app))
        own = [sdk_that_wrote(workflow.serialization)]
        if not workflow.serialization:
            own = [*sdks_of(self._db, [ExampleRun(None, workflow.name, None, None, workflow.id)])]
        return any(own) and bool(self._sdks[app]) and own[0] not in self._sdks[app]

    @cached_property
    def _specimens(self) -> list[ExampleRun]:
        return recent_example_runs(self._db)

    def competing_apps(self, owner: str | None) -> list[str]:
        """Return the applications that could take unclaimed work, if their latest versions differ. Else
        none.
        """
        if owner is not None or len({self.latest(each) for each in self.owners}) < 2:
            return []
        return self.owners

    def taker(self, workflow: Workflow, scope: Scope) -> str | None:
        """Return the application that will dequeue and run this workflow, or None if that is not
        determined.
        """
        if workflow.app is not None:
            return workflow.app
        queue = self._queues.get(workflow.queue) if workflow.queue else None
        return (queue and queue.app) or scope.only_app

    def versions(self, owner: str | None) -> list[str]:
        """Return the names of the versions that can run this owner's work, newest first. None means all."""
        return [version.name for version in self._versions if Scope.of_owner(owner).includes(version.app)]

    def version_suggestions(self, owners: Iterable[str | None]) -> list[str]:
        names = dict.fromkeys(name for owner in dict.fromkeys(owners) for name in self.versions(owner))
        return [LATEST, *names][:MOST_SUGGESTIONS] if names else []

    def resolve(self, asked: str, owner: str | None) -> ResolvedVersion:
        """Return the version that --app-version stands for, among this owner's."""
        if asked != LATEST:
            is_known = any(Scope.of_owner(owner).includes(v.app) for v in self._named.get(asked, ()))
            return ResolvedVersion(asked, hazard=None if is_known else unknown_version(asked, owner))
        if rivals := self.competing_apps(owner):
            return ResolvedVersion(None, _ask_for_app(rivals))
        if latest := self.latest(owner):
            return ResolvedVersion(latest)
        whose = "" if owner is None else f" for {owner}"
        return ResolvedVersion(None, f"no version is registered{whose} to be the latest: name one")

    def resolve_in_place(self, asked: str, workflow: Workflow, scope: Scope) -> ResolvedVersion:
        """Return the version that `--app-version` names, for a workflow that keeps its row and owner.

        If it has no owner, the version decides which application takes it.
        """
        taker = self.taker(workflow, scope)
        if asked != LATEST or workflow.app is not None:
            return self.resolve(asked, taker)
        apps = [taker] if taker else [app for app in self.owners if scope.includes(app)]
        able = [app for app in apps if not self._is_other_language(workflow, app)]
        if len({self.latest(app) for app in able}) > 1:
            return ResolvedVersion(None, _ask_for_app(able))
        if able:
            return self.resolve(asked, able[0])
        if unowned := latest_version(self._versions, Scope.only(None)):
            return ResolvedVersion(unowned.name)
        return ResolvedVersion(None, "no version is registered to be the latest: name one")

    def limits_concurrency(self, workflow: Workflow) -> bool:
        """Return whether the workflow's queue may limit how many run at once. An unregistered queue may."""
        if queue_of(workflow) == INTERNAL_QUEUE:
            return workflow.partition_key is not None
        queue = self._queues.get(queue_of(workflow))
        return queue is None or any(
            value for name, value in asdict(queue.limits).items() if "concurrency" in name
        )

    def latest_is_unchanged(self, db: Connection) -> bool:
        """Return whether the latest versions that the plan relied on are still the latest."""
        current = Placement(db)
        return all(current.latest(owner) == name for owner, name in self._latest.items())

    def recheck(self, db: Connection, rows: Sequence[Workflow]) -> dict[str, str]:
        """Return a reason to skip every row if the latest version has changed since the plan, else none."""
        if self.latest_is_unchanged(db):
            return {}
        return {row.id: "another version became the latest after the plan was made" for row in rows}

    def notes_on_versions(self, placed: Iterable[tuple[str | None, str | None]]) -> list[str]:
        """Return warnings for the (owner, version) pairs whose version is not the latest."""
        old: list[str] = []
        unregistered: list[str] = []
        for owner, version in dict.fromkeys(placed):
            takers: Sequence[str | None] = self.competing_apps(owner)
            latest = {self.latest(each) for each in takers or [owner]} - {None}
            if version is not None and version not in latest:
                (old if latest else unregistered).append(version)
        return [
            f"Only an executor on version {listed(list(dict.fromkeys(names)), SAMPLE)} can run this: {why}."
            for names, why in ((old, "that is not the latest"), (unregistered, "no latest is registered"))
            if names
        ]

    @cached_property
    def _queues(self) -> dict[str, Queue]:
        return {
            row["name"]: queue_from_row(row) for row in self._db.batch(all=select_queues(self._db))["all"]
        }

    def queue_suggestions(self, owner: str | None) -> list[str]:
        names = (queue.name for queue in self._queues.values() if Scope.of_owner(owner).includes(queue.app))
        return [*sorted(names)[:MOST_SUGGESTIONS], INTERNAL_QUEUE]

    def queue_hazards(
        self, owner: str | None, name: str, key: str | None, *, way_action: str | None = None
    ) -> list[Hazard]:
        """Return a hazard if this owner's work, with this partition key, would never start on this queue.

        `way_action` is the action to offer, for a caller that has no --queue of its own.
        """
        if name.startswith("_dbos_") or (queue := self._queues.get(name)) is None:
            return []
        if not Scope.of_owner(owner).includes(queue.app):
            evidence = f"{name} belongs to {queue.app}, so {owner} takes no work from it"
        elif key is None and queue.limits.partition_queue and queue.limits.of_each_partition() != Limits():
            evidence = f"{name} is partitioned, and work without a partition key never starts"
        else:
            return []
        way = WayForward("if it may run without the queue's limits", {"queue": INTERNAL_QUEUE}, way_action)
        return [Hazard(HazardKind.STRANDS_WORK, "it would never start on its queue", evidence, (way,))]

    def notes_on_queues(self, placed: Iterable[tuple[str | None, str, str | None]]) -> list[str]:
        """Return warnings for the (owner, queue, partition key) triples whose work may have to wait."""
        kinds = dict.fromkeys((owner, queue, key is not None) for owner, queue, key in placed)
        return list(dict.fromkeys(filter(None, (self._queue_warning(*kind) for kind in kinds))))[:SAMPLE]

    def _queue_warning(self, owner: str | None, name: str, has_key: bool) -> str | None:
        """Return a warning if work may wait on this queue: it is unregistered, paused or partitioned."""
        if name.startswith("_dbos_") or not self._db.schema.has("queues"):
            return None
        queue = self._queues.get(name)
        if queue is None:
            return f"Queue {name} is not registered, so perhaps nothing takes work from it."
        if not Scope.of_owner(owner).includes(queue.app):
            return None  # `queue_hazards` reports it
        if queue.paused:
            return f"Queue {name} is paused: nothing starts until it is resumed."
        if queue.limits.partition_queue and not has_key and queue.limits.of_each_partition() == Limits():
            # With the flag but no partition limit, the newest Python and TypeScript run it.
            return f"Queue {name} is partitioned, and work without a partition key may never start."
        return None

    def describe(
        self, placed: Sequence[tuple[Workflow, str | None, str | None]]
    ) -> tuple[list[tuple[str, str]], list[str]]:
        """Return a plan's facts and warnings on versions and queues, for (workflow, owner, version)
        triples.
        """
        if not placed:
            return [], []
        facts = [
            ("Version", tally_of(version or "the latest" for _, _, version in placed)),
            ("Queue", tally_of(queue_of(workflow) for workflow, _, _ in placed)),
        ]
        return facts, [
            *self.notes_on_versions((owner, version) for _, owner, version in placed),
            *self.notes_on_queues((owner, queue_of(each), each.partition_key) for each, owner, _ in placed),
        ]
