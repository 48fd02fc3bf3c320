"""Work that was sent to an application which has never run on this database."""

from collections.abc import Iterator

from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.finding import Finding, FindingText
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Evidence, Remedy
from dbos_tui.model.filters import quote
from dbos_tui.model.workflow import Workflow


def find(workflow: Workflow, facts: Facts) -> Iterator[Finding]:
    """Yield a finding if a waiting workflow's owner has never registered a version."""
    owner = workflow.app
    if owner is not None and workflow.status != status.PENDING and not facts.has_registered(owner):
        yield AppUnregistered(workflow, facts)


class AppUnregistered(Finding):
    code, names_owner = Code.APP_UNREGISTERED, True

    def words(self) -> FindingText:
        owner = self.workflow.app or ""
        whom = f"application {owner}, which has never registered a version here."
        return FindingText(
            f"It belongs to {whom}",
            [Evidence(f"The unfinished work of {owner}", filter=f"is:active app:{quote(owner)}")],
            Remedy(f"Start {owner} on this database, or correct the name that the work is sent to"),
            f"waiting for {whom}",
            "status:enqueued,delayed,suspended",
        )
