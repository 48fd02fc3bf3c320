"""A timeout that no executor has acted on."""

from collections.abc import Iterator

from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.finding import Finding, FindingText
from dbos_tui.model.diagnosis import Code
from dbos_tui.model.workflow import Workflow


def find(workflow: Workflow, facts: Facts) -> Iterator[Finding]:
    """Yield a finding if the workflow is still unfinished after its deadline."""
    if workflow.deadline is not None and workflow.deadline < facts.now:
        yield PastDeadline(
            workflow, facts, trouble=facts.now - workflow.deadline >= facts.limits(workflow).grace
        )


class PastDeadline(Finding):
    code = Code.PAST_DEADLINE

    def words(self) -> FindingText:
        deadline = self.workflow.deadline or 0
        return FindingText(
            f"Its deadline passed {self.facts.ago(deadline)}, and no executor has cancelled it.",
            self.own_evidence(f"The deadline was {self.facts.when(deadline)}"),
            self.own_remedy("Cancel it, as its timeout would have", "workflow cancel"),
            "past the deadline, and not cancelled by any executor.",
        )
