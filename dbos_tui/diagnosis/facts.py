"""What is known around a workflow: versions, signs of life, and how others are getting on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from dbos_tui.diagnosis.progress import chose_to_wait, has_late_message, last_moved
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Remedy
from dbos_tui.model.resources import Version, latest_version, marked_latest
from dbos_tui.model.runs import Kind, Usual
from dbos_tui.model.scope import Scope
from dbos_tui.model.situation import Lock, Progress, QueueLoad, RecentActivity, Sign, Wait
from dbos_tui.model.thresholds import CLOCK_SKEW, Thresholds
from dbos_tui.model.times import SECOND, full_time, span
from dbos_tui.model.workflow import Workflow
from dbos_tui.sdk.languages import sdk_that_wrote

T = TypeVar("T")

# A silence is far longer than usual at this many times the longest that its kind has had.
FAR_LONGER = 2


@dataclass(frozen=True)
class Features:
    """What the schema records."""

    versions: bool  # without, `Facts.versions` holds a guess at the latest
    queues: bool
    # Before the payload tables, a queue could exist in code alone, and partition_queue had a meaning.
    queues_all_registered: bool
    steps: bool
    step_times: bool
    owners: bool


@dataclass(frozen=True)
class Facts:
    now: int
    features: Features
    versions: Sequence[Version]
    thresholds: Thresholds
    recent: RecentActivity
    loads: Mapping[str, QueueLoad] = field(default_factory=dict)
    progress: Mapping[str, Progress] = field(default_factory=dict)
    unfinished: Sequence[Workflow] = ()  # those that were read, which speak for their executor and version
    usual: Mapping[Kind, Usual] = field(default_factory=dict)  # read only for the kinds of silent workflows
    locks: Mapping[str, Sequence[Lock]] = field(default_factory=dict)  # by queue
    is_first_run: bool = False  # read only for one that may have been started by hand
    _known: dict[object, Any] = field(default_factory=dict, init=False)

    def once(self, question: object, answer: Callable[[], T]) -> T:
        """For what many workflows would each work out from all the others."""
        if question not in self._known:
            self._known[question] = answer()
        known: T = self._known[question]
        return known

    def limits(self, workflow: Workflow) -> Thresholds:
        return self.thresholds.of(workflow.name, workflow.queue)

    def silence(self, workflow: Workflow) -> int:
        """As of when its steps were read, so that an old reading accuses nobody."""
        own = self.progress.get(workflow.id)
        return max((own.read_at if own else self.now) - last_moved(workflow, own, self.now), 0)

    def patience(self, workflow: Workflow) -> int:
        """How long it may be silent before that means anything."""
        usual, own = self.usual.get((workflow.app, workflow.name)), self.progress.get(workflow.id)
        # The end of a recv or getEvent is recorded at once, so no long step can explain that silence.
        excusable = usual and workflow.status == status.PENDING and not (own and own.wait is Wait.MESSAGE)
        return max(
            self.limits(workflow).silence, FAR_LONGER * usual.longest_silence if usual and excusable else 0
        )

    def should_be_moving(self, workflow: Workflow) -> bool:
        """Started, and waiting for nothing that the tables show."""
        own = self.progress.get(workflow.id)
        return own is not None and not chose_to_wait(workflow, own, self.now)

    def is_overdue(self, workflow: Workflow) -> bool:
        is_due = workflow.status == status.ENQUEUED or self.should_be_moving(workflow)
        return is_due and self.silence(workflow) >= self.patience(workflow)

    def latest(self, owner: str | None) -> tuple[Version, ...]:
        """The owner's latest version. For an unclaimed row, that of every application."""

        def find() -> tuple[Version, ...]:
            marked = marked_latest(self.versions, Scope.of_owner(owner))
            return tuple(version for version, is_latest in marked if is_latest)

        return self.once(("latest", owner), find)

    def is_on_old_version(self, workflow: Workflow) -> bool:
        latest, sdk = self.latest(workflow.app), sdk_that_wrote(workflow.serialization)
        if sdk and not sdk.owners.has_owners:  # a version that has an owner is another application's
            newest = self.once("latest unclaimed", lambda: latest_version(self.versions, Scope.only(None)))
            latest = (newest,) if newest else ()
        return (
            workflow.version is not None and bool(latest) and all(v.name != workflow.version for v in latest)
        )

    def is_stranded(self, workflow: Workflow) -> bool:
        """On an old version that is silent, and not just for the length of a deploy or of a usual step.

        An idle process is silent too, so some of that version's work must have needed one.
        """
        if not self.is_on_old_version(workflow) or self.version_seen(workflow):
            return False
        busy, overdue, needed, replaced = self.once(
            ("old", workflow.app, workflow.version), lambda: self._old(workflow)
        )
        is_settled = self.now - replaced >= self.limits(workflow).silence
        return not busy and (overdue or (needed and is_settled))

    def _needs_process(self, workflow: Workflow) -> bool:
        """False only if it is known to wait for something that has not come."""
        grace, own = self.limits(workflow).grace, self.progress.get(workflow.id)
        if workflow.status == status.ENQUEUED:
            return self.silence(workflow) >= grace
        if workflow.status != status.PENDING:
            return self.now - (workflow.delay_until or self.now) >= grace
        return not chose_to_wait(workflow, own, self.now) or has_late_message(own, grace)

    def _old(self, workflow: Workflow) -> tuple[bool, bool, bool, int]:
        scope, name = Scope.of_owner(workflow.app), workflow.version
        dated = (each for each in self.unfinished if each.updated_at <= self.now + CLOCK_SKEW)
        work = [each for each in dated if each.version == name and scope.includes(each.app)]
        times = [each.timestamp for each in self.versions if scope.includes(each.app)]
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
        return self._seen(workflow, version=workflow.version)

    def is_left_with_a_message(self, workflow: Workflow) -> bool:
        """On an old version that has done nothing since a message came, as if its process had gone."""
        own = self.progress.get(workflow.id)
        if not (own and has_late_message(own, self.limits(workflow).grace)):
            return False
        sent = min(each.since for each in own.unread)
        return self.is_on_old_version(workflow) and (self.version_seen(workflow) or 0) < sent

    def executor_seen(self, workflow: Workflow) -> int | None:
        """Executors share the default ID, so the version and the owner must match too."""
        return self._seen(workflow, executor=workflow.executor, version=workflow.version)

    def queue_seen(self, workflow: Workflow) -> int | None:
        return self._seen(workflow, queue=workflow.queue)

    def latest_seen(self, workflow: Workflow) -> int | None:
        times = (self._seen(workflow, version=version.name) for version in self.latest(workflow.app))
        seen = max(filter(None, times), default=None)
        return seen or self._launched(workflow.app, self.limits(workflow).silence)

    def application_seen(self, owner: str | None, within: int) -> int | None:
        times = (*(sign.at for sign in self.signs(owner, within)), self._launched(owner, within))
        return max(filter(None, times), default=None)

    def signs(self, owner: str | None, within: int) -> list[Sign]:
        scope, since = Scope.of_owner(owner), self.now - within
        return self.once(
            ("signs", owner, within),
            lambda: [sign for sign in self.recent.signs if sign.at > since and scope.includes(sign.app)],
        )

    def _seen(self, workflow: Workflow, **own: str | None) -> int | None:
        """The newest sign with these values."""
        within = self.limits(workflow).silence

        def newest() -> int | None:
            signs = self.signs(workflow.app, within)
            return max(
                (it.at for it in signs if all(getattr(it, k) == v for k, v in own.items())), default=None
            )

        return self.once((workflow.app, within, *own.items()), newest)

    def _launched(self, owner: str | None, within: int) -> int | None:
        """Registering a version is a sign too, but being made the latest by hand is not."""
        times = (
            min(each.created_at, each.timestamp) for each in self.latest(owner) if self.features.versions
        )
        return max((time for time in times if -CLOCK_SKEW <= self.now - time < within), default=None)

    def rescue(self, text: str, stranded: Sequence[Workflow]) -> Remedy:
        """Resuming them on the latest version, of which an unclaimed row has one for each application."""
        owner = stranded[0].app
        latest, ids = self.latest(owner), tuple(each.id for each in stranded if each.app == owner)
        if len(latest) == 1:
            return Remedy(text, "workflow resume", ids, {"app-version": latest[0].name})
        return Remedy(text, "workflow resume", ids, blanks=("--app-version=V",))

    def has_registered(self, owner: str) -> bool:
        return (
            not self.features.versions
            or any(version.app == owner for version in self.versions)
            or any(sign.app == owner for sign in self.recent.signs)
        )

    def lately(self, within: int) -> str:
        """The time that the search for signs of life covered."""
        return f"in the last {rough(min(self.now - self.recent.since, within))}"

    def ago(self, ms: int) -> str:
        return f"{rough(self.now - ms)} ago"

    def when(self, ms: int) -> str:
        distance = f"in {rough(ms - self.now)}" if ms > self.now else self.ago(ms)
        return f"{full_time(ms)} ({distance})"


def rough(ms: int) -> str:
    """A duration without its fractions of a second."""
    return span(max(round(ms / SECOND), 1) * SECOND)
