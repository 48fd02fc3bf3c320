"""An executor takes a workflow whose name it does not know, and then records nothing, not even an error."""

from collections.abc import Iterator

from dbos_tui.diagnosis.facts import Facts, rough
from dbos_tui.diagnosis.finding import Finding, Words
from dbos_tui.model import status
from dbos_tui.model.diagnosis import Code, Evidence
from dbos_tui.model.filters import quote
from dbos_tui.model.workflow import Workflow


def find(workflow: Workflow, facts: Facts) -> Iterator[Finding]:
    # One that came by no queue was started by its own code.
    if workflow.status != status.PENDING or not workflow.queue or not facts.features.steps:
        return
    usual, own = facts.usual.get((workflow.app, workflow.name)), (workflow.name, workflow.version)
    if not facts.is_overdue(workflow) or (usual and workflow.version in usual.versions):
        return
    if own not in facts.once(NeverStarted, lambda: _have_stepped(facts)):
        yield NeverStarted(workflow, facts, certain=False, subject=own)


def _have_stepped(facts: Facts) -> set[tuple[str, str | None]]:
    stepped = (it for it in facts.unfinished if it.id in facts.progress and facts.progress[it.id].last_step)
    return {(each.name, each.version) for each in stepped}


class NeverStarted(Finding):
    code, overrules = Code.NEVER_STARTED, (Code.STALLED,)

    def words(self) -> Words:
        workflow, waited = self.workflow, rough(self.facts.silence(self.workflow))
        unknown = f"no run of {workflow.name} was found on version {workflow.version}"
        return Words(
            f"It has recorded no step in {waited}, and {unknown}: that name may not be registered."
            f" It holds a slot on queue {workflow.queue}.",
            [
                Evidence(
                    "An executor that has no workflow of that name takes it and records nothing",
                    filter=f"name:{quote(workflow.name)}",
                ),
                Evidence("Only the newest runs were searched, and a very long first step looks the same"),
            ],
            self.on_it(
                "Correct the name or deploy its code, and cancel it to free the slot", "workflow cancel"
            ),
            f"holding a slot on queue {workflow.queue} with no step in up to {waited},"
            f" and {unknown}: that name may not be registered.",
        )
