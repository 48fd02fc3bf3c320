"""A workflow that an executor dequeued and could not start. It records nothing, not even an error."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from dbos_tui.diagnosis.facts import Facts, rough_duration
from dbos_tui.diagnosis.finding import Finding, FindingText
from dbos_tui.model.diagnosis import Code, Evidence, Remedy
from dbos_tui.model.diagnosis_facts import StartConditions, StartDifference, StartDifferenceKind
from dbos_tui.model.filters import quote
from dbos_tui.model.words import listed, short_version
from dbos_tui.model.workflow import Workflow
from dbos_tui.sdk.run_ids import schedule_of

_BLANK_ID = StartDifference(
    StartDifferenceKind.BLANK_ID, "the ID is empty, so an executor runs it under a new one"
)


def find(workflow: Workflow, facts: Facts) -> Iterator[Finding]:
    """Yield a finding if the workflow was dequeued, has recorded no step, and a likely cause is known."""
    if not facts.has_no_step(workflow):
        return
    found = [_BLANK_ID] if not workflow.id.strip() else facts.differences.get(workflow.id)
    if found and is_late_to_begin(workflow, facts):
        subject = (workflow.name, workflow.version, *(each.kind.name for each in found))
        yield RowDiffers(workflow, facts, found, certain=False, subject=subject)
    elif _kind(workflow) in facts.cached(NameUnregistered, lambda: _unregistered_kinds(facts)):
        schedule = workflow.schedule or schedule_of(workflow.id)
        schedule = schedule if schedule in facts.firing_schedules else None
        yield NameUnregistered(workflow, facts, schedule, certain=False, subject=(*_kind(workflow), schedule))


def is_late_to_begin(workflow: Workflow, facts: Facts) -> bool:
    """Return whether a dequeued workflow is overdue for its first step, counting time before any resume."""
    if not facts.has_no_step(workflow):
        return False
    usual = facts.usual_for(workflow)
    # It may have spent its age waiting in line, so this attempt must be slow too.
    is_slow = usual is None or facts.silence(workflow) >= usual.longest_silence or not workflow.id.strip()
    return is_slow and facts.age(workflow) >= facts.allowed_silence(workflow)


def has_run_on_its_version(workflow: Workflow, facts: Facts) -> bool:
    """Return whether any workflow of the same name and version has ended or recorded a step.

    That shows that the version's code registers the name.
    """

    def have_stepped() -> set[tuple[str | None, ...]]:
        read = (each for each in facts.unfinished if each.id in facts.progress)
        return {_kind(each) for each in read if facts.progress[each.id].last_step}

    usual = facts.usual_for(workflow)
    has_ended = usual is not None and workflow.version in usual.versions
    return has_ended or _kind(workflow) in facts.cached("have stepped", have_stepped)


def differences(own: StartConditions, began: Mapping[str, StartConditions]) -> list[StartDifference]:
    """Return how a workflow's user, roles or input storage differ from all the runs in `began`."""
    if not began:
        return []
    others, found = list(began.values()), []
    if (
        own.has_input_in_table
        and not own.has_input_in_row
        and not any(it.has_input_in_table for it in others)
    ):
        text = "the input is only in workflow_input, where an executor on an older SDK does not look"
        found.append((StartDifferenceKind.INPUT_IN_TABLE, text))
    if not own.has_user and all(each.has_user for each in others):
        found.append((StartDifferenceKind.NO_USER, "there is no authenticated user"))
    shared_roles = frozenset.intersection(*(each.roles or frozenset() for each in others))
    if own.roles is None and all(each.roles is not None for each in others):
        found.append((StartDifferenceKind.ROLES, "the roles are not stored as a JSON list"))
    elif missing := sorted(shared_roles - (own.roles or frozenset())):
        found.append((StartDifferenceKind.ROLES, f"the roles do not include {listed(missing, 3)}"))
    return [StartDifference(kind, text, next(iter(began))) for kind, text in found]


def _kind(workflow: Workflow) -> tuple[str | None, ...]:
    return workflow.app, workflow.name, workflow.version


def _unregistered_kinds(facts: Facts) -> set[tuple[str | None, ...]]:
    late = (each for each in facts.unfinished if each.id.strip() and is_late_to_begin(each, facts))
    return {_kind(each) for each in late if not has_run_on_its_version(each, facts)}


def _waited(found: Finding) -> str:
    return rough_duration(max(found.facts.age(found.workflow), found.facts.silence(found.workflow)))


@dataclass(frozen=True)
class RowDiffers(Finding):
    """The workflow has recorded no step, and its row differs from those of same-named runs that did start."""

    code, overrules = Code.NEVER_STARTED, (Code.STALLED, Code.RECOVERY_LOOP)
    differences: Sequence[StartDifference]

    def words(self) -> FindingText:
        workflow, first = self.workflow, self.differences[0]
        cause = ", and ".join(each.text for each in self.differences)
        evidence = [Evidence(f"It holds a slot on queue {workflow.queue}", queue=workflow.queue)]
        if first.example_id:
            text = f"That is not so of the runs of {workflow.name} that began, such as {first.example_id}"
            evidence.insert(0, Evidence(text, first.example_id))
        return FindingText(
            f"It was dequeued, but has recorded no step in {_waited(self)}: {cause}.",
            evidence,
            self._remedy(first.kind),
            f"named {workflow.name} dequeued, but with no step in up to {_waited(self)}: {cause}.",
        )

    def _remedy(self, kind: StartDifferenceKind) -> Remedy:
        if kind is StartDifferenceKind.BLANK_ID:
            text = "Cancel it, since each recovery or resume repeats its work, and make the client give an ID"
            return self.own_remedy(text, "workflow cancel")
        if kind is StartDifferenceKind.INPUT_IN_TABLE:
            return Remedy("Upgrade the executors to the SDK release of the client; they then recover it")
        return self.own_remedy(
            "Cancel it, and enqueue it again with the user and roles it needs", "workflow cancel"
        )


@dataclass(frozen=True)
class NameUnregistered(Finding):
    """The workflow has not begun, and its name has never been seen to run on its version."""

    code, overrules = Code.NEVER_STARTED, (Code.STALLED,)
    schedule: str | None  # the active schedule that started it

    def words(self) -> FindingText:
        workflow, waited, schedule = self.workflow, _waited(self), self.schedule
        unknown = (
            f"no run of {workflow.name} was found on version {short_version(workflow.version)}:"
            " that name may not be registered."
        )
        source = f" Schedule {schedule} keeps starting it." if schedule else ""
        remedy = self.own_remedy(
            "Correct the name or deploy its code, and cancel it to free the slot", "workflow cancel"
        )
        if schedule:
            text = f"Pause schedule {schedule} or deploy its workflow; after a pause, cancel these runs"
            remedy = Remedy(text, "schedule pause", (schedule,))
        return FindingText(
            f"It has recorded no step in {waited}, and {unknown}"
            + (source or f" It holds a slot on queue {workflow.queue}."),
            [
                Evidence(
                    "An executor that has no workflow of that name takes it and records nothing",
                    filter=f"name:{quote(workflow.name)}",
                ),
                Evidence("Only the newest runs were searched, and a very long first step looks the same"),
            ],
            remedy,
            f"started by schedule {schedule}, with no step in up to {waited}, and {unknown}"
            if schedule
            else f"holding a slot on queue {workflow.queue} with no step in up to {waited}, and {unknown}",
            schedule=schedule,
        )
