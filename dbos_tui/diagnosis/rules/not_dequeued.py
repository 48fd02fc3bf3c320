"""An enqueued workflow that waits although no limit or pause holds it back."""

from collections.abc import Iterator
from dataclasses import dataclass

from dbos_tui.diagnosis.facts import FAR_LONGER_IF_FAST, Facts, rough_duration
from dbos_tui.diagnosis.finding import Finding, FindingText
from dbos_tui.diagnosis.rules.queues import is_built_in
from dbos_tui.model.diagnosis import Code, Evidence, Remedy
from dbos_tui.model.diagnosis_facts import QueueLoad
from dbos_tui.model.resources import Limits
from dbos_tui.model.times import SECOND
from dbos_tui.model.words import application, listed, short_version
from dbos_tui.model.workflow import Workflow


def allowed_wait(workflow: Workflow, facts: Facts) -> int:
    """Return how many milliseconds a workflow that nothing holds back may wait, given its queue's history.

    An old version's work, and a queue whose limits are only in code, get the whole silence threshold.
    """
    limits, name = facts.limits(workflow), workflow.queue or ""
    usual, queue = facts.usual_starts.get((workflow.app, name)), facts.loads.get(name, QueueLoad(None)).queue
    if usual is None or usual.runs < limits.least_runs / 2 or limits.silence_is_fixed:
        return limits.silence
    if facts.is_on_old_version(workflow) or not (queue or is_built_in(name)):
        return limits.silence
    # A rate limit that has only just renewed explains a wait of its period.
    own = queue.limits if queue else Limits()
    period = max(own.rate_limit_period_sec or 0, own.partition_rate_limit_period_sec or 0) * SECOND
    return round(min(limits.silence, period + max(limits.grace, FAR_LONGER_IF_FAST * usual.wait)))


def find(workflow: Workflow, facts: Facts, within: int) -> Iterator[Finding]:
    """Yield a finding if the workflow has waited `within` ms, and its application, latest version or queue
    showed no activity in that time.
    """
    if facts.silence(workflow) < within:
        return
    needs_latest = facts.features.versions and not facts.is_on_old_version(workflow)
    versions = [workflow.version] if workflow.version else [it.name for it in facts.latest(workflow.app)]
    is_connected = any(map(facts.connected_on, versions))
    if is_connected:
        if facts.queue_seen(workflow, within) is None:
            yield NoListener(workflow, facts, within, certain=False, subject=workflow.queue)
    elif facts.application_seen(workflow.app, within) is None:
        yield Inactive(workflow, facts, within, certain=False)
    elif needs_latest and facts.latest(workflow.app) and facts.latest_seen(workflow, within) is None:
        yield LatestSilent(workflow, facts, within, certain=False)
    elif facts.queue_seen(workflow, within) is None:
        yield NoListener(workflow, facts, within, certain=False, subject=workflow.queue)


@dataclass(frozen=True)
class NotDequeued(Finding):
    """A workflow has waited for longer than `within` milliseconds, which were searched for signs of life."""

    within: int

    @property
    def lately(self) -> str:
        return self.facts.lately(self.within)

    def usual_evidence(self) -> list[Evidence]:
        """Return how soon the queue's work usually starts, if that is why the wait counts already."""
        queue = self.workflow.queue or ""
        usual = self.facts.usual_starts.get((self.workflow.app, queue))
        if usual is None or self.within >= self.facts.limits(self.workflow).silence:
            return []
        text = f"Work on queue {queue} usually starts within {rough_duration(usual.wait)}"
        return [Evidence(f"{text}, going by {usual.runs:,} runs", queue=queue)]


class Inactive(NotDequeued):
    """The workflow's application seems to be down."""

    code, names_owner = Code.APP_INACTIVE, True

    def words(self) -> FindingText:
        who, waited = application(self.workflow.app), rough_duration(self.facts.silence(self.workflow))
        return FindingText(
            f"It has waited {waited}, and {who} seems to be down: it did nothing {self.lately}.",
            [
                Evidence(f"No workflow of {who} started, stepped or finished", filter="status:enqueued"),
                *self.usual_evidence(),
            ],
            Remedy(f"Check that {who} is running and connected to this database"),
            f"waiting, for up to {waited}, and {who} seems to be down.",
        )


class LatestSilent(NotDequeued):
    """Only older versions are active, and the workflow waits for the latest."""

    code = Code.STALLED

    def words(self) -> FindingText:
        latest = listed([short_version(each.name) for each in self.facts.latest(self.workflow.app)], 3)
        return _waiting_text(
            self,
            f"version {latest} probably has no process: only older ones have worked {self.lately}.",
            "Work with no version waits for the latest, which a rollback does not change",
            f"Start a process on {latest}, or make the version that is running the latest",
        )


class NoListener(NotDequeued):
    """The application is active, but nothing has run on the workflow's queue."""

    code = Code.STALLED

    def words(self) -> FindingText:
        return _waiting_text(
            self,
            f"queue {self.subject} probably has no listener: nothing has run on it {self.lately}.",
            "The application is connected, or busy with other work",
            "Check which queues the application's executors listen to",
        )


def _waiting_text(found: NotDequeued, cause: str, fact: str, advice: str) -> FindingText:
    """Return the text of a finding about a workflow that waits though no limit is reached."""
    waited = rough_duration(found.facts.silence(found.workflow))
    free = Evidence(f"It has waited {waited}, and no stored limit is reached", queue=found.workflow.queue)
    evidence = [free, Evidence(fact), *found.usual_evidence()]
    return FindingText(f"Its {cause}", evidence, Remedy(advice), f"waiting: {cause}")
