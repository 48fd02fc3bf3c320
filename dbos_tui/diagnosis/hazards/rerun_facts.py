"""The facts on which the hazards of running a workflow again are judged."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dbos_tui.diagnosis.hazards.successful_steps import UsualSteps
from dbos_tui.diagnosis.restart.cancelled_run import OldRun
from dbos_tui.diagnosis.restart.restart_point import RestartPoint
from dbos_tui.model.hazards import Hazard
from dbos_tui.model.restart import KeptSteps
from dbos_tui.model.version_fit import VersionFit
from dbos_tui.model.workflow import Workflow


@dataclass(frozen=True)
class Rerun:
    """The plan of a retry, fork, rewind or resume for one workflow."""

    point: RestartPoint
    version: str | None  # where it is to run
    same_id: bool  # true for a rewind or a resume
    step_chosen: bool = False  # with --step or --result
    has_new_input: bool = False
    has_new_result: bool = False  # for the step at its cut, which is therefore replayed and not run
    forks_from_same_choice: frozenset[str] = frozenset()  # made earlier with that step, input and result
    is_named: bool = True  # by its ID, and not by a filter
    is_in_period: bool = True  # false if a filter with no period found it
    executor_gone: bool = False  # the user says so
    may_hand_back: bool = False  # a resume could give it back to the process that is asleep in it

    @property
    def workflow(self) -> Workflow:
        return self.point.workflow

    @property
    def replayed(self) -> KeptSteps:
        """Return the recorded steps that the code must call again in the same order."""
        cut = self.point.restart.cut
        return KeptSteps(cut.start + 1) if self.has_new_result else cut


class OtherRun(NamedTuple):
    """Another workflow that does, or did, the same work."""

    workflow: Workflow
    got_further: bool = False  # it failed or was cancelled, but may have had effects that this one lacks
    runs_instead: bool = False  # the same request would run it again too, and it is the newer


class Ancestor(NamedTuple):
    """A workflow's parent, grandparent or higher, or the fork that has replaced it if it was retried."""

    point: RestartPoint
    child: Workflow  # the run below it
    child_ids: frozenset[str]  # the IDs by which it may know that run
    usual: UsualSteps
    same_input: tuple[OtherRun, ...]


@dataclass(frozen=True)
class RerunFacts:
    """Everything that the rules know about one rerun."""

    rerun: Rerun
    now: int
    usual: UsualSteps = field(default_factory=UsualSteps)
    forks: tuple[OtherRun, ...] = ()  # its forks, and other runs in its tree of forks
    same_input: tuple[OtherRun, ...] = ()  # later runs with its input, if that input is rare and not empty
    parents: Mapping[str, Ancestor] = field(default_factory=dict)  # by child; shared by all the reruns
    old_run: OldRun | None = None  # if it was cancelled
    is_handed_back: bool = False  # to its old run, so that no second run starts
    executor_is_connected: bool = False
    fit: VersionFit | None = None  # if it changes its version
    state_changed_by: str | None = None  # what changed its durable object's state since it ended, in words
    framework_hazards: tuple[Hazard, ...] = ()

    def ancestors(self) -> Iterator[Ancestor]:
        """Yield the workflow's parent, grandparent and so on. One that was retried is given as its fork."""
        child_id, seen = self.rerun.workflow.id, set()
        while child_id in self.parents and child_id not in seen:
            seen.add(child_id)
            yield self.parents[child_id]
            child_id = self.parents[child_id].point.workflow.id
