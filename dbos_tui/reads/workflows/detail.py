"""One workflow, read as fully as the caller asks."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from dbos_tui import payloads
from dbos_tui.db.queries.payloads import read_in_chunks, read_payloads, read_whole
from dbos_tui.db.queries.workflows.by_id import no_such_workflow, refuse_shared_ids
from dbos_tui.db.queries.workflows.detail import read_detail
from dbos_tui.model.notes import Note, unavailable
from dbos_tui.model.stored import WHOLE_PAYLOAD_BYTES, Slot, Stored
from dbos_tui.model.workflow import Event, Message, Payloads, Step, StreamValue, WorkflowDetail
from dbos_tui.reads.declaration import ReadParam
from dbos_tui.reads.inspector import Inspector

Valued = TypeVar("Valued", Event, Message, StreamValue)
MaybeStored = TypeVar("MaybeStored", Stored, Stored | None)

COMPLETE_SECTION_ROWS = 10_000
PAYLOAD_NAMES = ("input", "output", "error")
FULL = ReadParam("full", "read payloads over 1 MB whole", bool, for_agents=False)


def with_full_text(inspector: Inspector, stored: MaybeStored, *, whole: bool = False) -> MaybeStored:
    """Return a payload read whole if it is at most 1 MB or `whole` is set, and otherwise unchanged."""
    if stored is None or not (whole or stored.size <= WHOLE_PAYLOAD_BYTES):
        return stored
    return read_whole(inspector.db, stored)


def payload_chunks(inspector: Inspector, stored: Stored) -> Iterator[str]:
    """Yield a payload's whole stored text in pieces, whatever its size."""
    return read_in_chunks(inspector.db, stored)


def complete_detail(inspector: Inspector, workflow_id: str, *, whole: bool = False) -> WorkflowDetail:
    """Read a workflow with its events, messages and streams. Payloads over 1 MB stay cut unless `whole`."""
    return complete_detail_and_steps(inspector, workflow_id, whole=whole)[0]


def complete_detail_and_steps(
    inspector: Inspector, workflow_id: str, *, whole: bool = False
) -> tuple[WorkflowDetail, list[Step]]:
    """Return what `complete_detail` does, and the first page of the workflow's steps."""
    detail, steps = read_detail(
        inspector.db, workflow_id, section_rows=COMPLETE_SECTION_ROWS, link_rows=COMPLETE_SECTION_ROWS
    )
    sections = (detail.events, detail.messages, detail.stream_values, detail.object_state)
    values = (*detail.payloads, *(item.value for section in sections for item in section))
    cut = [each for each in values if each and not each.whole]
    read = inspector.db.each(lambda each: with_full_text(inspector, each, whole=whole), cut)
    by_cell = {each.cell: each for each in read}

    def filled(stored: MaybeStored) -> MaybeStored:
        return stored if stored is None or stored.whole else by_cell[stored.cell]

    def all_filled(items: tuple[Valued, ...]) -> tuple[Valued, ...]:
        return tuple(replace(item, value=filled(item.value)) for item in items)

    complete = replace(
        detail,
        payloads=Payloads(*map(filled, detail.payloads)),
        events=all_filled(detail.events),
        messages=all_filled(detail.messages),
        stream_values=all_filled(detail.stream_values),
        object_state=all_filled(detail.object_state),
    )
    return complete, steps


def unreadable_notes(detail: WorkflowDetail) -> list[Note]:
    """Return a note for each payload, or section denied to this role, that could not be read."""
    return [
        unavailable(f"{part} cannot be read: {reason}")
        for part, reason in detail.unavailable.items()
        if part in PAYLOAD_NAMES or part in detail.denied
    ]


def language_in(own: Payloads) -> str | None:
    """Return the SDK language that the format of a workflow's input shows, or None."""
    return payloads.language_of(own.input.tag, own.input.text) if own.input else None


def language_of_workflow(inspector: Inspector, workflow_id: str) -> str | None:
    refuse_shared_ids(inspector.db, [workflow_id])
    found = read_payloads(inspector.db, [workflow_id], [Slot.INPUT], 2_000)
    if workflow_id not in found:
        raise no_such_workflow(inspector.db, workflow_id)
    return language_in(found[workflow_id])
