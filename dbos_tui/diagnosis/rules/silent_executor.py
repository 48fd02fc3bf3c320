"""One executor that has gone while others work. Only it would ever have recovered its workflows."""

from collections.abc import Iterator
from dataclasses import dataclass

from dbos_tui.diagnosis.facts import Facts, rough_duration
from dbos_tui.diagnosis.finding import Finding, FindingText
from dbos_tui.diagnosis.progress import has_late_message
from dbos_tui.diagnosis.rules import never_started
from dbos_tui.model import status
from dbos_tui.model.diagnosis import EXECUTOR_GONE, Code, Evidence, Remedy
from dbos_tui.model.filters import quote
from dbos_tui.model.words import listed
from dbos_tui.model.workflow import Workflow


def active_peers(workflow: Workflow, facts: Facts) -> list[str]:
    """Return the other active executors of the workflow's version, if its own executor is silent."""
    if workflow.status != status.PENDING or not workflow.executor or facts.executor_seen(workflow):
        return []
    if facts.is_connected(workflow):
        return []
    signs = facts.signs(workflow.app, facts.limits(workflow).silence)
    return sorted({sign.executor for sign in signs if sign.executor and sign.version == workflow.version})


def find(workflow: Workflow, facts: Facts) -> Iterator[Finding]:
    """Yield a finding if the workflow's executor has neglected its work while others of its version are
    active.
    """
    if peers := active_peers(workflow, facts):
        own = (workflow.app, workflow.version, workflow.executor)
        work = facts.cached(
            own, lambda: _neglected([it for it in facts.unfinished if _place(it) == own], facts)
        )
        if work:
            yield SilentExecutor(workflow, facts, peers, *work, certain=False, subject=own)


def _place(workflow: Workflow) -> tuple[str | None, ...] | None:
    return (workflow.app, workflow.version, workflow.executor) if workflow.status == status.PENDING else None


def _neglected(work: list[Workflow], facts: Facts) -> tuple[Workflow, int] | None:
    """Return a workflow that its silent executor should have advanced, and the length of that silence.

    An idle executor is silent too, so silence alone shows nothing.
    """
    silent = min(map(facts.silence, work), default=0)
    for each in work:
        limits = facts.limits(each)
        is_overdue = facts.is_overdue(each) and not any(never_started.find(each, facts))
        if silent >= limits.silence and (
            is_overdue or has_late_message(facts.progress.get(each.id), limits.grace)
        ):
            return each, silent
    return None


@dataclass(frozen=True)
class SilentExecutor(Finding):
    code, overrules = Code.EXECUTOR_SILENT, (Code.STALLED, Code.UNREAD_MESSAGE, Code.NEVER_STARTED)
    peers: list[str]
    neglected: Workflow
    silent: int

    def words(self) -> FindingText:
        name, facts, neglected = self.workflow.executor or "", self.facts, self.neglected
        verb = "works" if len(self.peers) == 1 else "work"
        state = f"has been silent for {rough_duration(self.silent)} while {listed(self.peers, 3)} {verb}"
        lapse = (
            "should have moved by now" if facts.is_overdue(neglected) else "has not read a message sent to it"
        )
        work = f"status:pending executor:{quote(name)} version:{quote(self.workflow.version or '')}"
        return FindingText(
            f"Its executor {name} seems to have gone: it {state}.",
            [
                Evidence(f"{neglected.id} {lapse}", neglected.id),
                Evidence(f"The work of {name}, which no other executor recovers by itself", filter=work),
                Evidence(
                    f"Nothing started, stepped or finished on it {self.lately}; an idle one looks the same"
                ),
            ],
            Remedy(
                f"Restart {name}, or resume its work once you know that process is gone",
                "workflow resume",
                (self.workflow.id,),
                EXECUTOR_GONE,
            ),
            f"held by executor {name}, which seems to have gone: it {state}.",
            work,
        )
