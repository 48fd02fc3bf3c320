"""The columns of workflows and results, and the cells that listings share."""

from dbos_tui.model import status
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.times import lifetime
from dbos_tui.model.words import short_version
from dbos_tui.model.workflow import INTERNAL_QUEUE, Workflow
from dbos_tui.text.columns import Column, Tone, Toned

UNCLAIMED = "(unclaimed)"

_STATUS_LOOKS = {
    status.SUCCESS: ("✓", Tone.GOOD),
    status.CONTINUED: ("✓", Tone.GOOD),
    status.ERROR: ("✗", Tone.BAD),
    status.OUT_OF_ATTEMPTS: ("✗", Tone.BAD),
    status.CANCELLED: ("⊘", Tone.MUTED),
    status.PENDING: ("●", Tone.BUSY),
    status.ENQUEUED: ("○", Tone.WARN),
    status.DELAYED: ("◔", Tone.WARN),
    status.SUSPENDED: ("◑", Tone.WARN),
}
_OUTCOME_LOOKS = {
    Outcome.PLANNED: Toned("→ planned"),
    Outcome.DONE: Toned("✓ done", Tone.GOOD),
    Outcome.SKIPPED: Toned("– skipped", Tone.WARN),
    Outcome.FAILED: Toned("✗ failed", Tone.BAD),
}


def status_glyph(name: str) -> Toned:
    return Toned(*_STATUS_LOOKS.get(name, ("?", Tone.PLAIN)))


def status_label(name: str) -> Toned:
    glyph, tone = status_glyph(name)
    return Toned(f"{glyph} {'EXCEEDED' if name == status.OUT_OF_ATTEMPTS else name or 'no status'}", tone)


def took_label(workflow: Workflow) -> str:
    """Return how long a workflow ran, prefixed with "≤" if that may include time spent in a queue."""
    took = lifetime(workflow.took)
    return f"≤{took}" if workflow.first_start_is_lost and took[:1].isdigit() else took


def owner_label(app: str | None) -> Toned:
    return Toned(UNCLAIMED, Tone.MUTED) if app is None else Toned(app)


def count_cell(number: int, capped: bool = False, tone: Tone = Tone.PLAIN) -> Toned:
    """Return a count as a table cell, with "+" if it is capped, and muted if it is zero."""
    return Toned(f"{number:,}{'+' if capped else ''}", tone if number else Tone.MUTED)


def _queue_label(name: str | None) -> Toned:
    return Toned("(internal)", Tone.MUTED) if name == INTERNAL_QUEUE else Toned(name or "")


def _lineage(workflow: Workflow) -> Toned:
    """Return "fork", "forked" or "child" for a workflow that is one, or else an empty cell."""
    notes = (("fork", workflow.forked_from), ("forked", workflow.was_forked), ("child", workflow.parent_id))
    return Toned(next((word for word, holds in notes if holds), ""), Tone.MUTED)


WORKFLOW_COLUMNS: tuple[Column[Workflow], ...] = (
    Column("STATUS", lambda w, _: status_label(w.true_status), most=14),
    Column("NAME", lambda w, _: w.name, least=14, most=40),
    Column("ID", lambda w, _: w.id, least=18, most=72, keep_end=True),
    Column("APP", lambda w, _: w.app or "", least=8, most=24, drop_priority=1),
    Column("QUEUE", lambda w, _: _queue_label(w.queue), least=10, most=24, drop_priority=2),
    Column(
        "VERSION",
        lambda w, _: Toned(w.version or "", Tone.MUTED),
        least=16,
        most=16,
        drop_priority=4,
        abbreviate=short_version,
    ),
    Column("", lambda w, _: _lineage(w), drop_priority=3),
    Column("CREATED", lambda w, clock: clock.short(w.created_at)),
    Column("TOOK", lambda w, _: took_label(w), right=True),
)


RESULT_COLUMNS: tuple[Column[Result], ...] = (
    Column("OUTCOME", lambda r, _: _OUTCOME_LOOKS[r.outcome]),
    Column("TARGET", lambda r, _: r.target, least=16, most=72, keep_end=True),
    Column(
        "NEW WORKFLOW",
        lambda r, _: r.new_workflow_id or "",
        least=16,
        most=72,
        drop_priority=1,
        keep_end=True,
    ),
    Column("REASON", lambda r, _: r.reason or "", least=20, most=400, drop_priority=0),
)
