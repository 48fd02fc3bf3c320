"""Workflows that are waiting by design: for a time, a message, a child or a step's next attempt."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.finding import Finding, FindingText
from dbos_tui.diagnosis.progress import has_late_message, is_waiting
from dbos_tui.frameworks import framework_of
from dbos_tui.frameworks.declaration import Framework
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Evidence, Remedy
from dbos_tui.model.diagnosis_facts import FailingStep, Progress, Wait
from dbos_tui.model.filters import quote
from dbos_tui.model.words import application, count_of, listed, short_version
from dbos_tui.model.workflow import AWAITS_FIRST_RESULT, AWAITS_RESULT, NO_TOPIC, Workflow

CHILDREN_SHOWN = 5
# So many failed attempts in a row are trouble, as are two or more over the time allowed for silence.
WORRYING_ATTEMPTS = 5


def awaited_id(workflow: Workflow, progress: Progress | None) -> str | None:
    """Return the ID of the workflow whose result this one waits for, if any."""
    if workflow.status == status.SUSPENDED and (workflow.suspend_key or "").startswith(AWAITS_RESULT):
        return (workflow.suspend_key or "").removeprefix(AWAITS_RESULT)
    return progress.children[0].id if progress and progress.children else None


def find(workflow: Workflow, facts: Facts) -> Iterator[Finding]:
    """Yield a finding for what the workflow waits for. It is trouble if that wait should have ended."""
    progress = facts.progress.get(workflow.id) or Progress(facts.now)
    framework = framework_of(workflow)
    if workflow.status != status.PENDING:
        yield from _plain_waits(workflow, facts, progress)
    elif (failing := progress.failing) and _will_be_retried(workflow, failing):
        yield _retrying(workflow, facts, failing)
    elif framework and framework.waits_for:
        yield from _framework_waits(workflow, facts, progress, framework)
    else:
        yield from _plain_waits(workflow, facts, progress)


def _will_be_retried(workflow: Workflow, failing: FailingStep) -> bool:
    if framework := framework_of(workflow):
        return framework.retries_at_once or failing.sleeps_until is not None
    return failing.is_durable_retry


def _retrying(workflow: Workflow, facts: Facts, failing: FailingStep) -> Finding:
    lasted = facts.now - (failing.since or facts.now) >= facts.limits(workflow).silence
    if failing.failures >= WORRYING_ATTEMPTS or (failing.failures > 1 and lasted):
        return KeepsFailing(
            workflow, facts, failing, subject=(workflow.name, failing.name, failing.error_type)
        )
    return BackingOff(workflow, facts, failing, trouble=False)


def _framework_waits(
    workflow: Workflow, facts: Facts, progress: Progress, framework: Framework
) -> Iterator[Finding]:
    """Yield the findings for a workflow whose framework always has a recv open.

    That recv may lie further back than the steps that were read.
    """
    ran_out = progress.wait is not None and not is_waiting(progress, facts.now)
    if progress.children:
        yield WaitingForChild(workflow, facts, progress, certain=False, trouble=False)
    elif progress.last_step is None or ran_out:
        return
    elif progress.last_step != framework.first_step:
        yield InFramework(workflow, facts, framework.waits_for or "", certain=False, trouble=False)
    elif facts.silence(workflow) >= facts.limits(workflow).grace:
        yield CodeRaises(workflow, facts, certain=False, subject=workflow.name)


def _plain_waits(workflow: Workflow, facts: Facts, progress: Progress) -> Iterator[Finding]:
    """Yield the findings for a delay, a sleep, or a wait for a message or a child."""
    suspended, key, due = workflow.status == status.SUSPENDED, workflow.suspend_key, workflow.delay_until
    waiting, grace = is_waiting(progress, facts.now), facts.limits(workflow).grace
    if suspended:
        until, sleeps = due, key is None
        listens = not (key or "").startswith((AWAITS_RESULT, AWAITS_FIRST_RESULT))
    else:
        until, sleeps, listens = progress.wait_until, waiting and progress.wait is Wait.SLEEP, waiting
    if workflow.status == status.ENQUEUED:
        return
    # Waking sets the time to 0 and leaves no record of when, so that cannot be called late.
    if workflow.status != status.PENDING and due and facts.now - due >= grace:
        yield (NotResumed if suspended else NotWoken)(workflow, facts, certain=False)
    elif workflow.status == status.DELAYED:
        yield Delayed(workflow, facts, trouble=False)
    elif suspended and due == 0:
        yield Woken(workflow, facts, certain=False, trouble=False)
    elif sleeps:
        yield Sleeping(workflow, facts, until, trouble=False)
    elif listens:
        topic = key if suspended else None
        yield WaitingForMessage(workflow, facts, until, topic, certain=suspended, trouble=False)
        if progress.unread:
            late = has_late_message(replace(progress, wait=Wait.MESSAGE), grace)
            subject = (
                (workflow.name, workflow.version)
                if facts.has_message_on_silent_version(workflow)
                else workflow.name
            )
            yield WithUnreadMessage(
                workflow, facts, until, topic, certain=False, trouble=late, subject=subject
            )
    elif suspended or progress.children:
        yield WaitingForChild(workflow, facts, progress, certain=suspended, trouble=False)


class Delayed(Finding):
    code = Code.DELAYED

    def words(self) -> FindingText:
        return FindingText(
            f"It is delayed until {self.facts.when(self.workflow.delay_until or self.facts.now)}.",
            [Evidence(f"It then joins queue {self.workflow.queue}", queue=self.workflow.queue)],
            self.own_remedy("Wait, or change the delay", "workflow delay", "WHEN"),
        )


class NotWoken(Finding):
    """A delayed workflow is past its time, and no executor has enqueued it."""

    code, names_owner = Code.DELAYED, True

    def words(self) -> FindingText:
        due = self.facts.when(self.workflow.delay_until or 0)
        return FindingText(
            f"It was due at {due}, but no executor has woken it, so probably none is running.",
            self.own_evidence("Only a running executor of its application ends the wait"),
            Remedy("Check that its application is running and connected to this database"),
            f"not woken at the due time, so {application(self.workflow.app)} is probably down.",
        )


class NotResumed(NotWoken):
    """A suspended workflow is past its time, and no executor has resumed it."""

    code = Code.STALLED


class Woken(Finding):
    code, heading = Code.RUNNING, "woken"

    def words(self) -> FindingText:
        summary = "It has been woken, and should go on when an executor polls."
        return FindingText(summary, self.own_evidence("Its wait is over"))


@dataclass(frozen=True)
class Sleeping(Finding):
    code = Code.SLEEPING
    until: int | None

    def words(self) -> FindingText:
        summary = f"It is sleeping until {self.facts.when(self.until)}." if self.until else "It is sleeping."
        return FindingText(summary, self.own_evidence("Its last step is a sleep that has not ended"))


@dataclass(frozen=True)
class BackingOff(Finding):
    code, heading = Code.SLEEPING, "backing off"
    failing: FailingStep

    def words(self) -> FindingText:
        failing, until = self.failing, self.failing.sleeps_until
        # Only its last steps were read, which may not reach back to the first attempt.
        times = "once" if failing.failures == 1 else f"at least {failing.failures:,} times"
        failed = f"{failing.name} failed {times} with {failing.error_type}"
        if until is None:
            summary = f"It is trying again after {failed}."
        elif until > self.facts.now:
            summary = f"It is backing off after {failed}, until {self.facts.when(until)}."
        else:
            summary = f"It was backing off after {failed}, and was due to try again {self.facts.ago(until)}."
        evidence = self.own_evidence("Its steps hold the error of each attempt")
        if moved_at := self.facts.progress[self.workflow.id].last_step_at:
            evidence.append(Evidence(f"It last recorded a step {self.facts.ago(moved_at)}"))
        return FindingText(summary, evidence)


class KeepsFailing(BackingOff):
    code, heading = Code.STEP_ERRORS, ""

    def words(self) -> FindingText:
        step, error = self.failing.name, self.failing.error_type
        return (
            super()
            .words()
            ._replace(
                remedy=Remedy(
                    f"Fix what {step} depends on: while its process runs, it tries again by itself"
                ),
                together=f"named {self.workflow.name} retrying {step}, which keeps failing with {error}.",
            )
        )


@dataclass(frozen=True)
class InFramework(Finding):
    """The workflow is running or waiting inside a framework, and its steps do not say which."""

    code, heading, overrules = Code.RUNNING, "running or waiting", (Code.STALLED,)
    waits_for: str

    def words(self) -> FindingText:
        fact = f"{self.workflow.framework} always listens for messages, so its steps do not say which"
        return FindingText(f"It is waiting for {self.waits_for}.", self.own_evidence(fact))


class CodeRaises(Finding):
    """A framework's workflow has done nothing since it began, so its code probably raises."""

    code, heading, overrules = Code.STEP_ERRORS, "raising", (Code.STALLED,)

    def words(self) -> FindingText:
        framework = self.workflow.framework
        cause = (
            f"workflow code probably raises an exception, which {framework} only logs before it tries again"
        )
        return FindingText(
            f"It has done nothing since it began: its {cause}.",
            self.own_evidence("It has not reached an activity, a timer or a wait"),
            Remedy("Look for the exception in its worker's log, and deploy a fix: it then goes on by itself"),
            f"named {self.workflow.name} doing nothing: the {cause}.",
        )


def _topic(name: str | None) -> str:
    return "no topic" if name in (None, NO_TOPIC) else f"topic '{name}'"


@dataclass(frozen=True)
class WaitingForMessage(Finding):
    code = Code.WAITING_MESSAGE
    until: int | None
    topic: str | None  # known only for a suspended workflow

    def words(self) -> FindingText:
        topic, deadline = self.topic, f" until {self.facts.when(self.until)}" if self.until else ""
        send = Remedy(
            "Send it the message, on the topic that its code waits for",
            "workflow send",
            (self.workflow.id,),
            {} if topic in (None, NO_TOPIC) else {"topic": str(topic)},
            blanks=("JSON",) if topic else ("--topic=TOPIC", "JSON"),
        )
        if topic:
            summary, fact = f"It is waiting for a message on {_topic(topic)}{deadline}.", "It is suspended"
        else:
            summary = f"It seems to be waiting for a message or an event{deadline}."
            fact = "Its last step is the timeout of a recv or getEvent; the topic or key is not stored"
        return FindingText(summary, self.own_evidence(fact), send)


class WithUnreadMessage(WaitingForMessage):
    """The workflow waits for a message while another that was sent to it is unread."""

    code = Code.UNREAD_MESSAGE

    def words(self) -> FindingText:
        workflow, unread = self.workflow, self.facts.progress[self.workflow.id].unread
        total = count_of(sum(each.count for each in unread), "unread message")
        sent = (
            f"{count_of(each.count, 'message')} on {_topic(each.topic)}, sent {self.facts.ago(each.since)}"
            for each in unread
        )
        topics = listed([_topic(each.topic) for each in unread], 3)
        evidence, waits = [Evidence(each, workflow.id) for each in sent], f"named {workflow.name} waiting"
        if self.facts.has_message_on_silent_version(workflow):
            version = short_version(workflow.version)
            causes = f"perhaps no process runs old version {version}, or the topic is mistyped"
            return FindingText(
                f"It is waiting with {total} on {topics}: {causes}.",
                evidence,
                Remedy(f"Check that a process on {version} is running, before you send it again"),
                f"{waits} with an unread message: {causes}.",
            )
        return FindingText(
            f"It is waiting with {total} on {topics}: perhaps the topic is mistyped.",
            evidence,
            super().words().remedy,
            f"{waits} with an unread message, perhaps on a mistyped topic.",
        )


@dataclass(frozen=True)
class WaitingForChild(Finding):
    code = Code.WAITING_CHILD
    progress: Progress

    def words(self) -> FindingText:
        own, children = self.workflow.id, self.progress.children
        awaited = awaited_id(self.workflow, self.progress)
        evidence = [
            Evidence(f"Its child {child.id} is {child.status}", child.id)
            for child in children[:CHILDREN_SHOWN]
        ] or [Evidence("It is suspended until a result arrives", awaited or own)]
        if len(children) > CHILDREN_SHOWN:
            evidence.append(Evidence("All its unfinished children", filter=f"is:active parent:{quote(own)}"))
        verb = "is" if self.certain else "is probably"
        return FindingText(f"It {verb} waiting for {awaited or 'one of several workflows'}.", evidence)
