"""An enqueued workflow that waits although no limit or pause holds it back."""

from collections.abc import Iterator

from dbos_tui.diagnosis.facts import Facts, rough_duration
from dbos_tui.diagnosis.finding import Finding, FindingText
from dbos_tui.model.diagnosis import Code, Evidence, Remedy
from dbos_tui.model.words import application, listed, short_version
from dbos_tui.model.workflow import Workflow


def find(workflow: Workflow, facts: Facts) -> Iterator[Finding]:
    """Yield a finding if an overdue workflow's application, latest version or queue shows no activity."""
    if not facts.is_overdue(workflow):
        return
    needs_latest = facts.features.versions and not facts.is_on_old_version(workflow)
    versions = [workflow.version] if workflow.version else [it.name for it in facts.latest(workflow.app)]
    is_connected = any(map(facts.connected_on, versions))
    if is_connected:
        if facts.queue_seen(workflow) is None:
            yield NoListener(workflow, facts, certain=False, subject=workflow.queue)
    elif facts.application_seen(workflow.app, facts.limits(workflow).silence) is None:
        yield Inactive(workflow, facts, certain=False)
    elif needs_latest and facts.latest(workflow.app) and facts.latest_seen(workflow) is None:
        yield LatestSilent(workflow, facts, certain=False)
    elif facts.queue_seen(workflow) is None:
        yield NoListener(workflow, facts, certain=False, subject=workflow.queue)


class Inactive(Finding):
    """The workflow's application seems to be down."""

    code, names_owner = Code.APP_INACTIVE, True

    def words(self) -> FindingText:
        who, waited = application(self.workflow.app), rough_duration(self.facts.silence(self.workflow))
        return FindingText(
            f"It has waited {waited}, and {who} seems to be down: it did nothing {self.lately}.",
            [Evidence(f"No workflow of {who} started, stepped or finished", filter="status:enqueued")],
            Remedy(f"Check that {who} is running and connected to this database"),
            f"waiting, for up to {waited}, and {who} seems to be down.",
        )


class LatestSilent(Finding):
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


class NoListener(Finding):
    """The application is active, but nothing has run on the workflow's queue."""

    code = Code.STALLED

    def words(self) -> FindingText:
        return _waiting_text(
            self,
            f"queue {self.subject} probably has no listener: nothing has run on it {self.lately}.",
            "The application is connected, or busy with other work",
            "Check which queues the application's executors listen to",
        )


def _waiting_text(found: Finding, cause: str, fact: str, advice: str) -> FindingText:
    """Return the text of a finding about a workflow that waits though no limit is reached."""
    waited = rough_duration(found.facts.silence(found.workflow))
    free = Evidence(f"It has waited {waited}, and no stored limit is reached", queue=found.workflow.queue)
    return FindingText(f"Its {cause}", [free, Evidence(fact)], Remedy(advice), f"waiting: {cause}")
