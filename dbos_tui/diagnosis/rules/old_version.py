"""Work that only a process on a replaced version can run."""

from collections.abc import Iterator

from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.finding import Finding, FindingText
from dbos_tui.model.diagnosis import Code, Evidence, Remedy
from dbos_tui.model.filters import quote
from dbos_tui.model.words import listed, short_version
from dbos_tui.model.workflow import Workflow


def find(workflow: Workflow, facts: Facts) -> Iterator[Finding]:
    """Yield a finding if the workflow is on an old version. It is trouble if that version seems to be
    gone.
    """
    if facts.is_on_old_version(workflow):
        stranded = facts.is_stranded(workflow)
        certain = facts.features.versions and not stranded
        yield OldVersion(workflow, facts, certain=certain, trouble=stranded, subject=workflow.version)


class OldVersion(Finding):
    code, explains = Code.OLD_VERSION, (Code.STALLED, Code.UNREAD_MESSAGE)

    def words(self) -> FindingText:
        workflow, facts, known = self.workflow, self.facts, self.facts.features.versions
        version, latest = short_version(workflow.version) or '""', facts.latest(workflow.app)
        names, its_work = (
            listed([short_version(each.name) for each in latest], 3),
            quote(workflow.version or ""),
        )
        newer = f"not the latest ({names})" if known else f"probably replaced by {names}"
        if connected := facts.connected_on(workflow.version):
            life = (
                f"is still running: {listed(connected, 3)} {'is' if len(connected) == 1 else 'are'} connected"
            )
        elif (seen := facts.version_seen(workflow)) and facts.has_message_on_silent_version(workflow):
            life = f"was last active {facts.ago(seen)}, but not since the unread message came"
        elif seen:
            life = f"was last active {facts.ago(seen)}, so it is probably still running"
        else:
            life = f"has shown no sign of life {self.lately}, though a process that only waits shows none"
        how = "became the latest" if known else "ran the newest workflow"
        advice = f"Start a process on {version}, or resume on the latest version if its steps are the same"
        return FindingText(
            f"It is on version {version}, {newer}, so only a process on {version} can run it.",
            [
                Evidence(f"Version {version} {life}", filter=f"is:active version:{its_work}"),
                Evidence(f"Version {short_version(latest[0].name)} {how} {facts.ago(latest[0].timestamp)}"),
            ],
            # Resuming what a process still runs would repeat the step in progress.
            facts.resume_on_latest(advice, [workflow])
            if self.trouble
            else Remedy(f"Keep a process on {version} until it ends"),
            f"on old version {version}, which shows no sign of life;"
            f" the latest is {'' if known else 'probably '}{names}.",
            f"is:active version:{its_work}" if workflow.version else None,
        )
