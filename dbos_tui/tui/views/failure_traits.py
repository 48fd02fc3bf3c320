"""Notes on what the selected failures have in common. They are read only once the cursor stops there."""

from collections.abc import Callable, Hashable

from dbos_tui.api import Database
from dbos_tui.reads.declaration import Answer
from dbos_tui.reads.stats.model import Trait
from dbos_tui.reads.stats.present import trait_sentence
from dbos_tui.text.columns import Tone
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui import routes
from dbos_tui.tui.kit.notes import Paragraph
from dbos_tui.tui.views.findings import notes_text
from dbos_tui.tui.views.panes.row_details import RowDetails

LABEL = "In common"
TRAITS_SHOWN = 3


def common_trait_notes(
    look: RowDetails[Answer[Trait]], key: Hashable, failures: int, find: Callable[[Database], Answer[Trait]]
) -> list[Paragraph]:
    """Return notes on the traits that some failures share, or a loading or error note.

    `find` runs when the key changes, and again each time the number of failures doubles.
    """
    answer = look.at((key, failures.bit_length()), find)
    if look.failure:
        return [Paragraph(LABEL, sentence(look.failure), Tone.WARN)]
    if answer is None:
        return [Paragraph(LABEL, "Looking…", Tone.MUTED)]
    notes = [
        Paragraph(
            "" if place else LABEL,
            trait_sentence(trait),
            Tone.PLAIN if place else Tone.WARN,
            routes.ListWorkflows(trait.filter) if trait.filter else None,
        )
        for place, trait in enumerate(list(answer.rows)[:TRAITS_SHOWN])
    ]
    if caveats := notes_text(note for note in answer.notes if not note.footnote):
        notes.append(Paragraph("" if notes else LABEL, caveats, Tone.MUTED))
    return notes
