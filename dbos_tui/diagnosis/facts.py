"""What is known around a workflow: versions, signs of life, and how others are getting on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from dbos_tui.diagnosis.progress import silence_of
from dbos_tui.diagnosis.thresholds import SILENCE
from dbos_tui.model.diagnosis import Remedy
from dbos_tui.model.resources import Version, latest_version, marked_latest
from dbos_tui.model.scope import Scope
from dbos_tui.model.situation import Progress, QueueLoad, RecentActivity, Sign
from dbos_tui.model.thresholds import CLOCK_SKEW, DEFAULT_THRESHOLDS, Thresholds
from dbos_tui.model.times import SECOND, full_time, span
from dbos_tui.model.workflow import Workflow


@dataclass(frozen=True)
class Features:
    """What the schema records."""

    versions: bool  # without, `Facts.versions` holds a guess at the latest
    queues: bool
    # Before the payload tables, a queue could exist in code alone, and partition_queue had a meaning.
    queues_all_registered: bool
    step_times: bool
    owners: bool


@dataclass
class Facts:
    now: int
    features: Features
    versions: Sequence[Version]
    recent: RecentActivity
    loads: Mapping[str, QueueLoad]
    progress: Mapping[str, Progress]
    thresholds: Thresholds = DEFAULT_THRESHOLDS
    _latest: dict[str | None, tuple[Version, ...]] = field(default_factory=dict, init=False)

    def latest(self, owner: str | None) -> tuple[Version, ...]:
        """The owner's latest version. For an unclaimed row, that of every application."""
        if owner not in self._latest:
            scope = Scope.of_owner(owner)
            found = (
                [version for version, is_latest in marked_latest(self.versions, scope) if is_latest]
                if owner is None
                else [latest_version(self.versions, scope)]
            )
            self._latest[owner] = tuple(filter(None, found))
        return self._latest[owner]

    def is_on_old_version(self, workflow: Workflow) -> bool:
        latest = self.latest(workflow.app)
        return (
            workflow.version is not None and bool(latest) and all(v.name != workflow.version for v in latest)
        )

    def is_stranded(self, workflow: Workflow) -> bool:
        """On an old version that has shown no sign of life since the latest arrived."""
        return self.is_on_old_version(workflow) and self.version_seen(workflow) is None

    def silence(self, workflow: Workflow) -> int:
        return silence_of(workflow, self.progress.get(workflow.id), self.now)

    def replaced_at(self, owner: str | None) -> int:
        """When the latest version arrived. One dated in the future tells nothing."""
        times = (version.timestamp for version in self.latest(owner))
        return min((time for time in times if time <= self.now + CLOCK_SKEW), default=0)

    def version_seen(self, workflow: Workflow) -> int | None:
        own = self.progress.get(workflow.id)
        seen = max(
            self._seen(workflow.app, lambda sign: sign.version == workflow.version) or 0,
            (own and own.last_step_at) or 0,
        )
        return seen if seen > max(self.replaced_at(workflow.app), self.now - SILENCE) else None

    def executor_seen(self, workflow: Workflow) -> int | None:
        """Executors share the default ID, so the version and the owner must match too."""
        return self._seen(
            workflow.app, lambda sign: (sign.executor, sign.version) == (workflow.executor, workflow.version)
        )

    def queue_seen(self, workflow: Workflow) -> int | None:
        return self._seen(workflow.app, lambda sign: sign.queue == workflow.queue)

    def application_seen(self, owner: str | None) -> int | None:
        return self._seen_or_launched(owner, lambda _: True)

    def latest_seen(self, owner: str | None) -> int | None:
        names = {version.name for version in self.latest(owner)}
        return self._seen_or_launched(owner, lambda sign: sign.version in names)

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

    def _seen_or_launched(self, owner: str | None, matches: Callable[[Sign], bool]) -> int | None:
        """Registering a version is a sign too, but being made the latest by hand is not."""
        times = (min(version.created_at, version.timestamp) for version in self.latest(owner))
        launched = max((time for time in times if time <= self.now + CLOCK_SKEW), default=0)
        seen = max(self._seen(owner, matches) or 0, launched if self.features.versions else 0)
        return seen if seen > self.now - SILENCE else None

    def _seen(self, owner: str | None, matches: Callable[[Sign], bool]) -> int | None:
        scope = Scope.of_owner(owner)
        return max((s.at for s in self.recent.signs if matches(s) and scope.includes(s.app)), default=None)

    @property
    def lately(self) -> str:
        """The time that the search for signs of life covered."""
        return f"in the last {rough(self.now - self.recent.since)}"

    def ago(self, ms: int) -> str:
        return f"{rough(self.now - ms)} ago"

    def when(self, ms: int) -> str:
        distance = f"in {rough(ms - self.now)}" if ms > self.now else self.ago(ms)
        return f"{full_time(ms)} ({distance})"


def rough(ms: int) -> str:
    """A duration without its fractions of a second."""
    return span(max(round(ms / SECOND), 1) * SECOND)
