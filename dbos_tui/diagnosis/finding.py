"""The base class of what diagnosis rules find. Ranking and grouping use its fields, and its text comes
last.
"""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, NamedTuple

from dbos_tui.diagnosis.facts import Facts
from dbos_tui.model.diagnosis import Code, Evidence, Reason, Remedy
from dbos_tui.model.workflow import Workflow


class FindingText(NamedTuple):
    """The text of a finding: its summary, evidence and remedy."""

    summary: str  # about the one workflow
    evidence: Sequence[Evidence]
    remedy: Remedy | None = None
    together: str = ""  # about all that share the problem: what follows "3 workflows"
    filter: str | None = None  # set only if a filter matches exactly those workflows
    schedule: str | None = None  # the schedule that causes it


@dataclass(frozen=True)
class Finding:
    """One reason why an unfinished workflow has not finished. Each rule defines subclasses."""

    code: ClassVar[Code]
    heading: ClassVar[str] = ""
    explains: ClassVar[tuple[Code, ...]] = ()  # findings with these codes are only symptoms of this one
    overrules: ClassVar[tuple[Code, ...]] = ()  # guesses that this one shows to be wrong
    alarm_is_inferred: ClassVar[bool] = False  # it may be a fact, but only silence makes it trouble
    names_owner: ClassVar[bool] = False  # its text already names the application
    remedy_is_for_each: ClassVar[bool] = True  # in a problem, a remedy for one workflow is for all of them

    workflow: Workflow
    facts: Facts
    _: KW_ONLY
    certain: bool = True
    trouble: bool = True  # False for an ordinary wait
    subject: Hashable = None  # an application's findings of one kind and subject are one problem
    partition: str | None = None  # where the limit reached is a partition's

    def words(self) -> FindingText:
        """Return the finding's summary, evidence and remedy."""
        raise NotImplementedError

    @property
    def precedence(self) -> tuple[int, ...]:
        """Return the sort key among a workflow's findings. The lowest is shown as the main reason."""
        return (self.code.rank,)

    @property
    def lately(self) -> str:
        """Return a phrase such as "in the last 10m" for the period searched for signs of life."""
        return self.facts.lately(self.facts.limits(self.workflow).silence)

    def reason(self) -> Reason:
        """Return the finding as the `Reason` that a verdict shows."""
        words = self.words()
        return Reason(
            self.code,
            words.summary,
            tuple(words.evidence),
            self.certain,
            self.trouble,
            words.remedy,
            self.heading,
        )

    def own_remedy(self, text: str, action: str, *blanks: str) -> Remedy:
        """Return a remedy that runs an action on this workflow."""
        return Remedy(text, action, (self.workflow.id,), blanks=blanks)

    def own_evidence(self, text: str) -> list[Evidence]:
        """Return one line of evidence that links to this workflow."""
        return [Evidence(text, self.workflow.id)]
