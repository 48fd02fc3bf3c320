"""Reasons and problems as notes whose evidence opens and whose remedy runs."""

from collections.abc import Callable, Iterator
from functools import partial

from dbos_tui.model.diagnosis import Evidence, Problem, Reason
from dbos_tui.text.columns import Tone
from dbos_tui.tui.navigation import Navigator
from dbos_tui.tui.widgets.notes import Note


def finding_notes(finding: Reason | Problem, go: Navigator) -> Iterator[Note]:
    trouble = isinstance(finding, Problem) or finding.trouble
    inferred = "" if finding.certain else " (inferred)"
    tone = Tone.STRONG if not trouble else Tone.BAD if finding.certain else Tone.WARN
    yield Note("", f"{finding.code}{inferred}", tone)
    yield Note("", finding.summary)
    for evidence in finding.evidence:
        yield Note("", f"· {evidence.text}", Tone.MUTED, _opener(evidence, go))
    if remedy := finding.remedy:
        named = isinstance(finding, Reason)
        act = partial(go.remedy, remedy, named=named) if remedy.action else None
        yield Note("", f"→ {remedy.text}", Tone.GOOD, act)


def _opener(evidence: Evidence, go: Navigator) -> Callable[[], object] | None:
    if evidence.workflow_id is not None:
        return partial(go.workflow, evidence.workflow_id)
    if evidence.filter is not None:
        return partial(go.workflows, evidence.filter)
    if evidence.queue is not None:
        return partial(go.pane, "queues", evidence.queue)
    return None
