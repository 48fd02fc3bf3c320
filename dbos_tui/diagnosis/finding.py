"""What a rule finds. Rules, ranking and grouping use its fields, and it is worded last."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, NamedTuple

from dbos_tui.diagnosis.facts import Facts
from dbos_tui.model.diagnosis import Code, Evidence, Reason, Remedy
from dbos_tui.model.workflow import Workflow


class Words(NamedTuple):
    summary: str  # about the one workflow
    evidence: Sequence[Evidence]
    remedy: Remedy | None = None
    together: str = ""  # about all that share the problem: what follows "3 workflows"
    filter: str | None = None  # only one that matches just those
    schedule: str | None = None  # the schedule that causes it


@dataclass(frozen=True)
class Finding:
    """About one unfinished workflow."""

    code: ClassVar[Code]
    heading: ClassVar[str] = ""
    explains: ClassVar[tuple[Code, ...]] = ()  # troubles that are this same problem again
    overrules: ClassVar[tuple[Code, ...]] = ()  # guesses that this one shows to be wrong
    alarm_is_inferred: ClassVar[bool] = False  # it may be a fact, but only silence makes it trouble
    names_owner: ClassVar[bool] = False  # its words say whose work it is
    remedy_is_for_each: ClassVar[bool] = True  # in a problem, a remedy for one workflow is for all of them

    workflow: Workflow
    facts: Facts
    _: KW_ONLY
    certain: bool = True
    trouble: bool = True  # False for an ordinary wait
    subject: Hashable = None  # an application's findings of one kind and subject are one problem
    partition: str | None = None  # where the limit reached is a partition's

    def words(self) -> Words:
        raise NotImplementedError

    @property
    def precedence(self) -> tuple[int, ...]:
        """Among a workflow's findings, the lowest binds."""
        return (self.code.rank,)

    @property
    def lately(self) -> str:
        return self.facts.lately(self.facts.limits(self.workflow).silence)

    def reason(self) -> Reason:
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

    def on_it(self, text: str, action: str, *blanks: str) -> Remedy:
        return Remedy(text, action, (self.workflow.id,), blanks=blanks)

    def shown_by_it(self, text: str) -> list[Evidence]:
        return [Evidence(text, self.workflow.id)]
