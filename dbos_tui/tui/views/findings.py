"""Turns reasons and problems into notes that open their evidence and their remedies."""

from collections.abc import Iterable, Iterator

from dbos_tui.model import notes
from dbos_tui.model.diagnosis import Evidence, Problem, Reason, Remedy
from dbos_tui.present.diagnosis import way_label
from dbos_tui.text.columns import Tone
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui import routes
from dbos_tui.tui.kit.notes import Paragraph
from dbos_tui.tui.kit.shell import Route
from dbos_tui.tui.views.wording import without_flags


def notes_text(caveats: Iterable[notes.Note]) -> str:
    """Return an answer's notes as one string of sentences."""
    return " ".join(sentence(without_flags(note.text)) for note in caveats)


def finding_notes(finding: Reason | Problem) -> Iterator[Paragraph]:
    """Yield the notes that show a reason or problem: its heading, summary, remedy and evidence."""
    trouble = isinstance(finding, Problem) or finding.trouble
    inferred = "" if finding.certain else " (inferred)"
    tone = Tone.STRONG if not trouble else Tone.BAD if finding.certain else Tone.WARN
    heading = finding.heading if isinstance(finding, Reason) else ""
    yield Paragraph("", f"{heading or finding.code}{inferred}", tone)
    yield Paragraph("", finding.summary)
    if remedy := finding.remedy:  # before the evidence, which a small screen has to scroll to
        named = isinstance(finding, Reason)
        act = routes.PlanRemedy(remedy, named) if remedy.action else None
        yield Paragraph("", f"→ {without_flags(remedy.text)}", Tone.GOOD, act)
        yield from way_notes(remedy)
    for evidence in finding.evidence:
        yield Paragraph("", f"· {evidence.text}", Tone.MUTED, _evidence_route(evidence))


def way_notes(remedy: Remedy) -> Iterator[Paragraph]:
    """Yield a "Retry" note for each alternative that covers workflows which the remedy would skip.

    Enter on the note opens that alternative's plan.
    """
    for way in remedy.ways:
        yield Paragraph("Retry", way_label(way), Tone.GOOD, routes.PlanRemedy(way, named=False))


def _evidence_route(evidence: Evidence) -> Route | None:
    """Return the route to the workflow, filter or queue that the evidence names, or None."""
    if evidence.workflow_id is not None:
        return routes.ShowWorkflow(evidence.workflow_id)
    if evidence.filter is not None:
        return routes.ListWorkflows(evidence.filter)
    if evidence.queue is not None:
        return routes.ShowPane("queues", evidence.queue)
    return None
