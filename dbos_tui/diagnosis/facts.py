"""The facts that diagnosis rules use: versions, recent activity, queue loads and workflows' progress."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from dbos_tui.diagnosis.progress import has_late_message, last_progress_at, waits_by_design
from dbos_tui.model import status
from dbos_tui.model.connected_executors import ConnectedExecutors
from dbos_tui.model.diagnosis import EXECUTOR_GONE, Remedy
from dbos_tui.model.diagnosis_facts import (
    ExecutorActivity,
    Lock,
    Progress,
    QueueLoad,
    RecentActivity,
    StartDifference,
    Wait,
)
from dbos_tui.model.finished_runs import AppAndName, RunBaseline, StartBaseline
from dbos_tui.model.resources import Version, latest_version, marked_latest
from dbos_tui.model.scope import Scope
from dbos_tui.model.thresholds import CLOCK_SKEW, Thresholds
from dbos_tui.model.times import DAY, SECOND, full_time, span
from dbos_tui.model.workflow import Workflow
from dbos_tui.sdk.languages import sdk_that_wrote

# Whether an application keeps one version across its deploys, so that none of them shows in the tables.
PATCHING_VERSION = "PATCHING_ENABLED"  # what the SDKs' patching option sets
ONLY_VERSION_FOR = DAY
LATEST_VERSION_FOR = 30 * DAY
# The SDKs compute a version as a hash of the code, and a commit's ID changes with the code too.
_HASH = re.compile(r"[0-9a-f]{32,64}")


def is_pinned(
    name: str | None, scope: Scope, versions: Sequence[Version], now: int, first_seen: int | None = None
) -> bool:
    """Return whether deploys probably keep this version.

    That is so for the patching version, and for a hand-chosen name that has long been the latest.
    """
    if name == PATCHING_VERSION:
        return True
    latest = latest_version(versions, scope)
    if not name or _HASH.fullmatch(name) or (latest and latest.name != name):
        return False
    if any(each.name != name and scope.includes(each.app) for each in versions):
        return latest is not None and now - latest.timestamp >= LATEST_VERSION_FOR
    since = min(latest.created_at if latest else now, first_seen or now)
    return now - since >= ONLY_VERSION_FOR


T = TypeVar("T")

# A silence is far longer than usual at this many times the longest that its kind has had.
FAR_LONGER = 2
# A fast workflow is noticed before the silence threshold, but only at this many times its longest.
FAR_LONGER_IF_FAST = 5


@dataclass(frozen=True)
class SchemaFeatures:
    """Which optional tables and columns the schema has."""

    versions: bool  # without, `Facts.versions` holds a guess at the latest
    queues: bool
    # Before the payload tables, a queue could exist in code alone, and partition_queue had a meaning.
    queues_all_registered: bool
    steps: bool
    step_times: bool
    owners: bool


@dataclass(frozen=True)
class Facts:
    """Everything that was read for one diagnosis, with the questions that rules ask about it."""

    now: int
    features: SchemaFeatures
    versions: Sequence[Version]
    thresholds: Thresholds
    recent: RecentActivity
    format_owners: Mapping[str | None, Sequence[str]] = field(default_factory=dict)  # applications, by tag
    loads: Mapping[str, QueueLoad] = field(default_factory=dict)
    progress: Mapping[str, Progress] = field(default_factory=dict)
    unfinished: Sequence[Workflow] = ()  # those that were read, as evidence about their executor and version
    usual: Mapping[AppAndName, RunBaseline] = field(
        default_factory=dict
    )  # read only for the kinds of silent workflows
    usual_starts: Mapping[AppAndName, StartBaseline] = field(default_factory=dict)  # by application and queue
    locks: Mapping[str, Sequence[Lock]] = field(default_factory=dict)  # by queue
    is_first_run: bool = False  # read only for one that may have been started by hand
    connected: ConnectedExecutors = field(default_factory=ConnectedExecutors)
    # These are read only for the workflows and queues that may be in such trouble.
    differences: Mapping[str, Sequence[StartDifference]] = field(default_factory=dict)  # by workflow ID
    stopped_loopers: Sequence[Workflow] = ()  # cancelled or given up after several recoveries
    firing_schedules: frozenset[str] = frozenset()
    waiting_parents: Mapping[str, Mapping[str | None, int]] = field(default_factory=dict)  # by queue and key
    _known: dict[object, Any] = field(default_factory=dict, init=False)

    def cached(self, question: object, answer: Callable[[], T]) -> T:
        """Return `answer()`, cached under the key `question`, since many workflows ask the same thing."""
        if question not in self._known:
            self._known[question] = answer()
        known: T = self._known[question]
        return known

    def limits(self, workflow: Workflow) -> Thresholds:
        """Return the configured thresholds for this workflow's name and queue."""
        return self.thresholds.of(workflow.name, workflow.queue)

    def silence(self, workflow: Workflow) -> int:
        """Return the milliseconds since the workflow last made progress.

        They count up to when its steps were read, so that an old reading raises no false alarm.
        """
        own = self.progress.get(workflow.id)
        return max((own.read_at if own else self.now) - last_progress_at(workflow, own, self.now), 0)

    def usual_for(self, workflow: Workflow) -> RunBaseline | None:
        """Return the baseline from earlier runs of this workflow's name, if one was read."""
        return self.usual.get((workflow.app, workflow.name))

    def allowed_silence(self, workflow: Workflow) -> int:
        """Return how many milliseconds the workflow may go without progress, given its earlier runs."""
        usual, own, limits = self.usual_for(workflow), self.progress.get(workflow.id), self.limits(workflow)
        if usual is None or workflow.status != status.PENDING:
            return limits.silence
        allowed = limits.silence
        is_well_known = usual.successes >= limits.least_runs / 2
        if is_well_known and not limits.silence_is_fixed and self.should_be_moving(workflow):
            allowed = min(allowed, max(limits.grace, FAR_LONGER_IF_FAST * usual.longest_silence))
        # The end of a recv or getEvent is recorded at once, so no long step can explain that silence.
        if own and own.wait is Wait.MESSAGE:
            return allowed
        return max(allowed, FAR_LONGER * usual.longest_silence)

    def is_quiet(self, workflow: Workflow) -> bool:
        """Return whether the workflow has made no progress for long enough to deserve a closer look."""
        limits = self.limits(workflow)
        return self.silence(workflow) >= min(limits.grace, limits.silence)

    def has_no_step(self, workflow: Workflow) -> bool:
        """Return whether an executor dequeued the workflow, and it is known to have recorded no step."""
        is_taken = workflow.status == status.PENDING and bool(workflow.queue) and self.features.steps
        return is_taken and self.should_be_moving(workflow) and not self.progress[workflow.id].last_step

    def age(self, workflow: Workflow) -> int:
        """Return the time since it was first due to start, which no resume or recovery resets."""
        return self.now - max(workflow.created_at, workflow.delay_until or 0)

    def should_be_moving(self, workflow: Workflow) -> bool:
        """Return whether the workflow has started and is not waiting for a sleep, message or child."""
        own = self.progress.get(workflow.id)
        return own is not None and not waits_by_design(workflow, own, self.now)

    def is_overdue(self, workflow: Workflow) -> bool:
        """Return whether the workflow should have made progress by now, and has not."""
        is_due = workflow.status == status.ENQUEUED or self.should_be_moving(workflow)
        return is_due and self.silence(workflow) >= self.allowed_silence(workflow)

    def latest(self, owner: str | None) -> tuple[Version, ...]:
        """Return the owner's latest version. With no owner, return that of every application."""
        return self._latest_in(Scope.of_owner(owner))

    def _latest_in(self, scope: Scope) -> tuple[Version, ...]:
        def find() -> tuple[Version, ...]:
            marked = marked_latest(self._versions_in(scope), scope)
            return tuple(version for version, is_latest in marked if is_latest)

        return self.cached(("latest", scope), find)

    def _versions_in(self, scope: Scope) -> Sequence[Version]:
        """Return the scope's versions in their order, from an index, as there may be thousands of owners."""

        def index() -> dict[str | None, list[int]]:
            places = defaultdict(list)
            for place, version in enumerate(self.versions):
                places[version.app].append(place)
            return places

        if scope.apps is None:
            return self.versions
        places = self.cached("places of versions", index)
        own = sorted(place for app in {*scope.apps, None} for place in places.get(app, ()))
        return [self.versions[place] for place in own]

    def is_pinned(self, owner: str | None, version: str | None, first_seen: int | None = None) -> bool:
        """Return whether deploys probably keep this version. `first_seen` is when a run shows it in use."""
        scope = Scope.of_owner(owner)
        return is_pinned(version, scope, self._versions_in(scope), self.now, first_seen)

    def is_on_old_version(self, workflow: Workflow) -> bool:
        """Return whether the workflow has a version, and another one is now the latest."""
        latest, sdk = self.latest(workflow.app), sdk_that_wrote(workflow.serialization)
        if sdk and not sdk.owners.in_every_release and workflow.app is None:
            # A version with an owner is another application's, unless this SDK now writes that owner's rows.
            latest = self._latest_in(Scope(tuple(self.format_owners.get(workflow.serialization, ()))))
        return (
            workflow.version is not None and bool(latest) and all(v.name != workflow.version for v in latest)
        )

    def is_stranded(self, workflow: Workflow) -> bool:
        """Return whether the workflow is on an old version that seems to have no process left.

        The version must be silent for longer than a deploy or a usual step takes. An idle process is
        silent too, so some of that version's work must have needed one.
        """
        if not self.is_on_old_version(workflow) or self.version_seen(workflow):
            return False
        if self.connected_on(workflow.version):
            return False
        busy, overdue, needed, replaced = self.cached(
            ("old", workflow.app, workflow.version), lambda: self._old_version_state(workflow)
        )
        is_settled = self.now - replaced >= self.limits(workflow).silence
        return not busy and (overdue or (needed and is_settled))

    def _needs_process(self, workflow: Workflow) -> bool:
        """Return whether a process should be running the workflow now, because its wait is over."""
        grace, own = self.limits(workflow).grace, self.progress.get(workflow.id)
        if workflow.status == status.ENQUEUED:
            return self.silence(workflow) >= grace
        if workflow.status != status.PENDING:
            return self.now - (workflow.delay_until or self.now) >= grace
        return not waits_by_design(workflow, own, self.now) or has_late_message(own, grace)

    def _old_version_state(self, workflow: Workflow) -> tuple[bool, bool, bool, int]:
        """Return the state of an old version's unfinished work.

        The parts are whether any is running, any is overdue and any needs a process, and when the version
        was replaced.
        """
        scope, name = Scope.of_owner(workflow.app), workflow.version
        dated = (each for each in self.unfinished if each.updated_at <= self.now + CLOCK_SKEW)
        work = [each for each in dated if each.version == name and scope.includes(each.app)]
        times = [each.timestamp for each in self._versions_in(scope)]
        own = [each.timestamp for each in self.versions if each.name == name]
        if not self.features.versions:
            own = [0]
        later = (time for time in times if own and own[0] <= time <= self.now + CLOCK_SKEW and time != own[0])
        return (
            any(self.should_be_moving(each) and not self.is_overdue(each) for each in work),
            any(map(self.is_overdue, work)),
            any(map(self._needs_process, work)),
            min(later, default=0),
        )

    def version_seen(self, workflow: Workflow) -> int | None:
        """Return when the workflow's version was last active, or None if not recently."""
        return self._seen(workflow, version=workflow.version)

    def has_message_on_silent_version(self, workflow: Workflow) -> bool:
        """Return whether the workflow has an unread message, and its old version has done nothing since."""
        own = self.progress.get(workflow.id)
        if not (own and has_late_message(own, self.limits(workflow).grace)):
            return False
        sent = min(each.since for each in own.unread)
        is_silent = (self.version_seen(workflow) or 0) < sent and not self.connected_on(workflow.version)
        return self.is_on_old_version(workflow) and is_silent

    def is_connected(self, workflow: Workflow) -> bool:
        """Return whether the executor that holds this workflow has a connection open."""
        return self.connected.includes(workflow.executor, workflow.version)

    def connected_on(self, version: str | None) -> list[str]:
        """Return the IDs of the connected executors that run this version."""

        def find() -> list[str]:
            known = [version or "", *(each.name for each in self.versions)]
            return sorted(executor for executor, own in self.connected.on_versions(known) if own == version)

        return self.cached(("connected", version), find)

    def executor_seen(self, workflow: Workflow) -> int | None:
        """Return when the workflow's executor was last active, or None if not recently.

        Executors share the default ID, so the version and the owner must match too.
        """
        return self._seen(workflow, executor=workflow.executor, version=workflow.version)

    def queue_seen(self, workflow: Workflow, within: int | None = None) -> int | None:
        """Return when work on the workflow's queue was last active, or None if not recently."""
        return self._seen(workflow, within, queue=workflow.queue)

    def latest_seen(self, workflow: Workflow, within: int) -> int | None:
        """Return when its application's latest version was last active, or None if not recently."""
        times = (self._seen(workflow, within, version=version.name) for version in self.latest(workflow.app))
        seen = max(filter(None, times), default=None)
        return seen or self._launched(workflow.app, within)

    def application_seen(self, owner: str | None, within: int) -> int | None:
        """Return when the application was last active, or None if not in the last `within` ms."""
        times = (*(sign.at for sign in self.signs(owner, within)), self._launched(owner, within))
        return max(filter(None, times), default=None)

    def signs(self, owner: str | None, within: int) -> list[ExecutorActivity]:
        """Return the application's signs of life from the last `within` milliseconds."""
        scope, since = Scope.of_owner(owner), self.now - within
        return self.cached(
            ("signs", owner, within),
            lambda: [sign for sign in self.recent.signs if sign.at > since and scope.includes(sign.app)],
        )

    def _seen(self, workflow: Workflow, period: int | None = None, **own: str | None) -> int | None:
        """Return the time of the newest recent sign of life whose fields have these values."""
        within = period or self.limits(workflow).silence

        def newest() -> int | None:
            signs = self.signs(workflow.app, within)
            return max(
                (it.at for it in signs if all(getattr(it, k) == v for k, v in own.items())), default=None
            )

        return self.cached((workflow.app, within, *own.items()), newest)

    def _launched(self, owner: str | None, within: int) -> int | None:
        """Return when the latest version was registered, if recently. Making it the latest by hand is not
        that.
        """
        times = (
            min(each.created_at, each.timestamp) for each in self.latest(owner) if self.features.versions
        )
        return max((time for time in times if -CLOCK_SKEW <= self.now - time < within), default=None)

    def resume_on_latest(
        self, text: str, stranded: Sequence[Workflow], *, executor_gone: bool = True
    ) -> Remedy:
        """Return the remedy that resumes stranded workflows on the latest version.

        The version is left blank for unclaimed rows, where each application has its own latest.
        """
        owner = stranded[0].app
        latest, ids = self.latest(owner), tuple(each.id for each in stranded if each.app == owner)
        gone = EXECUTOR_GONE if executor_gone else {}
        if len(latest) == 1:
            return Remedy(text, "workflow resume", ids, {"app-version": latest[0].name, **gone})
        return Remedy(text, "workflow resume", ids, gone, blanks=("--app-version=V",))

    def has_registered(self, owner: str) -> bool:
        """Return whether the application has a version or recent activity here. True if unknown."""
        return (
            not self.features.versions
            or any(version.app == owner for version in self.versions)
            or any(sign.app == owner for sign in self.recent.signs)
        )

    def lately(self, within: int) -> str:
        """Return a phrase such as "in the last 10m" for the period searched for signs of life."""
        return f"in the last {rough_duration(min(self.now - self.recent.since, within))}"

    def ago(self, ms: int) -> str:
        """Return a phrase such as "5m ago" for a past time."""
        return f"{rough_duration(self.now - ms)} ago"

    def when(self, ms: int) -> str:
        """Return a full date and time, with its distance from now in brackets."""
        distance = f"in {rough_duration(ms - self.now)}" if ms > self.now else self.ago(ms)
        return f"{full_time(ms)} ({distance})"


def rough_duration(ms: int) -> str:
    """Format a duration, rounded to whole seconds and at least one."""
    return span(max(round(ms / SECOND), 1) * SECOND)
