"""Where work that starts again will run: its owner, version and queue."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import NamedTuple

from dbos_tui.actions.declaration import Param
from dbos_tui.actions.sdk_detection import owned_by, sdks_of
from dbos_tui.actions.workflows.selection import SAMPLE, tally_of
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.applications.versions import read_versions
from dbos_tui.db.queries.queues.listing import queue_from_row, select_queues
from dbos_tui.db.queries.schedules.runs import Specimen, recent_specimens
from dbos_tui.diagnosis.hazards.other_actions import unknown_version
from dbos_tui.model.hazards import Hazard
from dbos_tui.model.resources import Limits, Queue, Version, latest_version
from dbos_tui.model.scope import Scope
from dbos_tui.model.words import listed
from dbos_tui.model.workflow import INTERNAL_QUEUE, Workflow
from dbos_tui.sdk.declaration import Sdk
from dbos_tui.sdk.languages import sdk_that_wrote

LATEST = "latest"
MOST_SUGGESTIONS = 50

APP_VERSION = Param("app-version", "Version", f"the version to run it on, or '{LATEST}'", metavar="V")


class ResolvedVersion(NamedTuple):
    """What --app-version stands for."""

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
        """Among the owner's versions and the unowned ones.

        Unclaimed work runs on the latest of the application that takes it. Where several could, it is
        the latest unowned version, and `rivals` names them.
        """
        if owner not in self._latest:
            taker = owner or (self.owners[0] if self.owners and not self.rivals(None) else None)
            version = latest_version(self._versions, Scope.only(taker))
            self._latest[owner] = version.name if version else None
        return self._latest[owner]

    def home_of_fork(self, original: Workflow, scope: Scope) -> tuple[str | None, str | None]:
        """Its owner and version. An application that took a workflow of another language would strand it."""
        if original.app is not None or not self._db.schema.has("workflow_status", "application_name"):
            return original.app, self.latest(original.app) or original.version
        takers = [scope.only_app] if scope.only_app else self.owners
        if any(self._is_foreign(original, taker) for taker in takers):
            unowned = latest_version(self._versions, Scope.only(None))
            return None, unowned.name if unowned else original.version
        return scope.only_app, self.latest(scope.only_app) or original.version

    def _is_foreign(self, workflow: Workflow, app: str) -> bool:
        if app not in self._sdks:
            self._sdks[app] = sdks_of(self._db, owned_by(self._specimens, app))
        own = [sdk_that_wrote(workflow.serialization)]
        if not workflow.serialization:
            own = [*sdks_of(self._db, [Specimen(None, workflow.name, None, None, workflow.id)])]
        return any(own) and bool(self._sdks[app]) and own[0] not in self._sdks[app]

    @cached_property
    def _specimens(self) -> list[Specimen]:
        return recent_specimens(self._db)

    def rivals(self, owner: str | None) -> list[str]:
        """The applications that could take unclaimed work, if they differ in their latest version."""
        if owner is not None or len({self.latest(each) for each in self.owners}) < 2:
            return []
        return self.owners

    def taker(self, workflow: Workflow, scope: Scope) -> str | None:
        """Whose executors will run it from its own queue, as far as that is settled."""
        if workflow.app is not None:
            return workflow.app
        queue = self._queues.get(workflow.queue) if workflow.queue else None
        return (queue and queue.app) or scope.only_app

    def versions(self, owner: str | None) -> list[str]:
        """Newest first. Any application may take an unclaimed row."""
        return [version.name for version in self._versions if Scope.of_owner(owner).includes(version.app)]

    def version_suggestions(self, owners: Iterable[str | None]) -> list[str]:
        names = dict.fromkeys(name for owner in dict.fromkeys(owners) for name in self.versions(owner))
        return [LATEST, *names][:MOST_SUGGESTIONS] if names else []

    def resolve(self, asked: str, owner: str | None) -> ResolvedVersion:
        """Return the version that --app-version stands for, among this owner's."""
        if asked != LATEST:
            is_known = any(Scope.of_owner(owner).includes(v.app) for v in self._named.get(asked, ()))
            return ResolvedVersion(asked, hazard=None if is_known else unknown_version(asked, owner))
        if rivals := self.rivals(owner):
            return ResolvedVersion(None, _ask_for_app(rivals))
        if latest := self.latest(owner):
            return ResolvedVersion(latest)
        whose = "" if owner is None else f" for {owner}"
        return ResolvedVersion(None, f"no version is registered{whose} to be the latest: name one")

    def resolve_in_place(self, asked: str, workflow: Workflow, scope: Scope) -> ResolvedVersion:
        """As `resolve`, for a row that keeps its owner. If it has none, its version decides who takes it."""
        taker = self.taker(workflow, scope)
        if asked != LATEST or workflow.app is not None:
            return self.resolve(asked, taker)
        apps = [taker] if taker else [app for app in self.owners if scope.includes(app)]
        able = [app for app in apps if not self._is_foreign(workflow, app)]
        if len({self.latest(app) for app in able}) > 1:
            return ResolvedVersion(None, _ask_for_app(able))
        if able:
            return self.resolve(asked, able[0])
        if unowned := latest_version(self._versions, Scope.only(None)):
            return ResolvedVersion(unowned.name)
        return ResolvedVersion(None, "no version is registered to be the latest: name one")

    def limits_concurrency(self, workflow: Workflow) -> bool:
        """Return whether its queue may limit how many run at once. One that is declared in code
        cannot be seen.
        """
        if queue_of(workflow) == INTERNAL_QUEUE:
            return workflow.partition_key is not None
        queue = self._queues.get(queue_of(workflow))
        return queue is None or any(
            value for name, value in asdict(queue.limits).items() if "concurrency" in name
        )

    def still_holds(self, db: Connection) -> bool:
        """What the plan chose or said of versions rests on which were the latest."""
        current = Placement(db)
        return all(current.latest(owner) == name for owner, name in self._latest.items())

    def recheck(self, db: Connection, rows: Sequence[Workflow]) -> dict[str, str]:
        if self.still_holds(db):
            return {}
        return {row.id: "another version became the latest after the plan was made" for row in rows}

    def notes_on_versions(self, placed: Iterable[tuple[str | None, str | None]]) -> list[str]:
        """For pairs of an owner and the version that its work will wait for."""
        old: list[str] = []
        unregistered: list[str] = []
        for owner, version in dict.fromkeys(placed):
            takers: Sequence[str | None] = self.rivals(owner)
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

    def notes_on_queues(self, placed: Iterable[tuple[str | None, str, str | None]]) -> list[str]:
        """For triples of an owner, a queue and a partition key."""
        kinds = dict.fromkeys((owner, queue, key is not None) for owner, queue, key in placed)
        return list(dict.fromkeys(filter(None, (self._obstacle(*kind) for kind in kinds))))[:SAMPLE]

    def _obstacle(self, owner: str | None, name: str, has_key: bool) -> str | None:
        if name.startswith("_dbos_") or not self._db.schema.has("queues"):
            return None
        queue = self._queues.get(name)
        if queue is None:
            return f"Queue {name} is not registered, so perhaps nothing takes work from it."
        if not Scope.of_owner(owner).includes(queue.app):
            return f"Queue {name} belongs to {queue.app}, so {owner} takes no work from it."
        if queue.paused:
            return f"Queue {name} is paused: nothing starts until it is resumed."
        if queue.limits.partition_queue and not has_key:
            # With the flag but no partition limit, the newest Python and TypeScript run it.
            outlook = "never starts" if queue.limits.of_each_partition() != Limits() else "may never start"
            return f"Queue {name} is partitioned, and work without a partition key {outlook}."
        return None

    def describe(
        self, placed: Sequence[tuple[Workflow, str | None, str | None]]
    ) -> tuple[list[tuple[str, str]], list[str]]:
        """Facts and warnings for workflows that go to their own queues, each with its owner and version."""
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
