"""A diff as aligned rows, and how one row's two values differ."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import tzinfo

from dbos_tui import payloads
from dbos_tui.model.stored import Stored
from dbos_tui.model.times import full_time, lifetime, span
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import Payloads, Step, Workflow
from dbos_tui.present.json_documents import Document, step_json, stored_json, workflow_json
from dbos_tui.present.payloads.rendering import as_text
from dbos_tui.present.tables import status_label
from dbos_tui.present.workflows.steps import summary_of
from dbos_tui.reads.diff.compare import align
from dbos_tui.reads.diff.model import DiffSide, StepPair, WorkflowDiff
from dbos_tui.text.columns import Clock, Tone, Toned
from dbos_tui.text.safe import clip, pad, safe, width_of

CONTEXT_LINES = 2
MOST_LINES = 2_000
LINE_CHARS = 2_000
LEAD_CHARS = 20
WIDEST_LABEL = 32
UNKNOWN_TERMINAL = (160, 24)
NOT_RUN = "(not run)"
NOTHING = "(nothing)"


@dataclass(frozen=True, slots=True)
class DiffRow:
    """One row of the side-by-side table. `label`, `left` and `right` are not yet safe for a terminal."""

    label: str
    left: str
    right: str
    differs: bool
    first_divergence: bool = False
    is_step: bool = False
    left_value: Stored | None = None
    right_value: Stored | None = None


def diff_rows(diff: WorkflowDiff, zone: tzinfo | None = None) -> list[DiffRow]:
    """Return the rows of the side-by-side table: the workflows' own fields first, then their steps."""
    first = diff.first_divergence
    return [
        *_fact_rows(diff, zone),
        *(_step_row(pair, index == first) for index, pair in enumerate(diff.steps)),
    ]


def diff_sentence(diff: WorkflowDiff) -> str:
    """Return a summary of where the two workflows first diverge, and which of their fields differ."""
    facts = f"They differ in {', '.join(diff.differences)}." if diff.differences else ""
    if diff.first_divergence is None:
        same = f"{facts} Their steps are the same" if facts else "They differ in nothing but timing"
        return same + (", as far as they were compared." if diff.notes else ".")
    first = diff.steps[diff.first_divergence]
    # Other inputs make every output differ, which says less than where the two went different ways.
    branching = next((pair for pair in diff.steps if _paths_differ(pair)), first)
    then = "" if branching is first else f" They take different paths {_divergence(diff, branching)}."
    return f"They diverge {_divergence(diff, first)}.{then} {facts}".rstrip()


def diff_lines(diff: WorkflowDiff, clock: Clock) -> Iterator[str]:
    """Yield the summary, the side-by-side table, and line diffs of the payloads and the first differing
    step.
    """
    rows = diff_rows(diff, clock.zone)
    label = max(width_of(clip(row.label, WIDEST_LABEL)) for row in rows)
    room = max((shutil.get_terminal_size(UNKNOWN_TERMINAL).columns - label - 6) // 2, 20)
    left = max(width_of(clip(row.left, room)) for row in rows)
    yield safe(diff_sentence(diff)) + "\n"
    for row in rows:
        mark = "▶" if row.first_divergence else "≠" if row.differs else " "
        cells = (pad(clip(row.label, label), label), pad(clip(row.left, left), left), clip(row.right, room))
        yield f"{mark} {'  '.join(cells)}".rstrip()
    for row in rows:
        if row.differs and row.left_value and row.right_value and (row.first_divergence or not row.is_step):
            yield f"\n{safe(row.label)}"
            yield from (line.text for line in value_diff(row))


def _paths_differ(pair: StepPair) -> bool:
    """Return whether the workflows took different paths here: another step, none, or only one failed."""
    left, right = pair.left, pair.right
    return left is None or right is None or (left.name, bool(left.error)) != (right.name, bool(right.error))


def _divergence(diff: WorkflowDiff, pair: StepPair) -> str:
    step = pair.left or pair.right
    assert step
    if pair.left is None or pair.right is None:
        how = f"only {(diff.left if pair.left else diff.right).workflow.id} ran it"
    elif "name" in pair.differences:
        how = f"{diff.right.workflow.id} ran {pair.right.name} instead"
    elif bool(pair.left.error) != bool(pair.right.error):
        how = f"it failed only in {(diff.left if pair.left.error else diff.right).workflow.id}"
    else:
        how = f"its {pair.differences[0]} differs"
    return f"at step {step.function_id}, {step.name}: {how}"


def _timing_differs(left: int | None, right: int | None) -> bool:
    """Return whether two durations differ by half the longer, and by over a second, which rounding cannot."""
    if left is None or right is None:
        return False
    return abs(left - right) >= max(1001, max(left, right) / 2)


def _queued(workflow: Workflow) -> int | None:
    return None if workflow.started_at is None else max(workflow.started_at - workflow.created_at, 0)


def _fact_rows(diff: WorkflowDiff, zone: tzinfo | None) -> Iterator[DiffRow]:
    left, right = diff.left.workflow, diff.right.workflow
    yield DiffRow("ID", left.id, right.id, False)
    texts: dict[str, Callable[[Workflow], str | None]] = {
        "Name": lambda w: w.name,
        "Status": lambda w: status_label(w.true_status).text,
        "Application": lambda w: w.app,
        "Version": lambda w: w.version,
        "Queue": lambda w: w.queue,
    }
    for label, text in texts.items():
        if text(left) or text(right):
            yield DiffRow(label, text(left) or "", text(right) or "", text(left) != text(right))
    yield DiffRow("Created", full_time(left.created_at, zone), full_time(right.created_at, zone), False)
    for label, a, b in (("Queued", _queued(left), _queued(right)), ("Took", left.took, right.took)):
        if a is not None or b is not None:
            yield DiffRow(label, lifetime(a), lifetime(b), _timing_differs(a, b))
    for slot, x, y in zip(Payloads._fields, diff.left.payloads, diff.right.payloads, strict=True):
        if x or y:
            a_text, b_text = (summary_of(each) if each else "" for each in (x, y))
            yield DiffRow(
                slot.capitalize(), a_text, b_text, slot in diff.differences, left_value=x, right_value=y
            )


def _step_row(pair: StepPair, first: bool) -> DiffRow:
    steps = [step for step in (pair.left, pair.right) if step]
    numbers = "/".join(dict.fromkeys(str(step.function_id) for step in steps))
    names = " / ".join(dict.fromkeys(step.name for step in steps))
    left, right = ((step.error or step.output) if step else None for step in (pair.left, pair.right))
    return DiffRow(
        f"{numbers} {names}",
        _step_text(pair.left),
        _step_text(pair.right),
        bool(pair.differences),
        first,
        True,
        left,
        right,
    )


def _step_text(step: Step | None) -> str:
    if step is None:
        return NOT_RUN
    value = step.error or (None if step.name == "DBOS.sleep" else step.output)
    result = summary_of(value) if value and value.size else step.child_id and f"child {step.child_id}"
    return " ".join(
        filter(None, ("✗" if step.error else "✓", "copied" if step.copied else span(step.took), result))
    )


def value_diff(row: DiffRow) -> list[Toned]:
    """Return a safe line diff of a row's two values: `- ` is only on the left, `+ ` only on the right."""
    has_values = bool(row.left_value or row.right_value)
    if row.differs and not all(each.whole for each in (row.left_value, row.right_value) if each):
        return [Toned("Too large to show where they differ.", Tone.MUTED)]
    left, right = (
        as_text(payloads.decode(value), fenced=True).split("\n")
        if value
        else [safe(text) if text == NOT_RUN or (text and not has_values) else NOTHING]
        for value, text in ((row.left_value, row.left), (row.right_value, row.right))
    )
    lines = list(_marked(left, right) if row.differs or not has_values else (Toned(f"  {x}") for x in left))
    changed = [index for index, line in enumerate(lines) if line.tone is not Tone.PLAIN]
    if changed:
        lines = list(_with_context(lines, changed))
    elif row.differs and has_values:
        lines.insert(0, Toned("The difference is in the step's name, or past what is shown.", Tone.MUTED))
    if (more := len(lines) - MOST_LINES) > 0:
        lines[MOST_LINES:] = [Toned(f"… {count_of(more, 'more line')}", Tone.MUTED)]
    return [Toned(clip(line.text, LINE_CHARS), line.tone) for line in lines]


def _marked(left: list[str], right: list[str]) -> Iterator[Toned]:
    added: list[Toned] = []
    # A comma at the end of a line says only that another line follows.
    a, b = ([line.removesuffix(",") for line in side] for side in (left, right))
    for i, j in align(a, b):
        if i is not None and j is not None and a[i] == b[j]:
            yield from added
            added = []
            yield Toned(f"  {right[j]}")
            continue
        same = _common_length(left[i], right[j]) if i is not None and j is not None else 0
        if i is not None:
            yield Toned(f"- {_from_the_difference(left[i], same)}", Tone.BAD)
        if j is not None:
            added.append(Toned(f"+ {_from_the_difference(right[j], same)}", Tone.GOOD))
    yield from added


def _common_length(a: str, b: str) -> int:
    return next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _from_the_difference(line: str, same: int) -> str:
    """Return a line with most of its first `same` characters elided, to keep the difference on screen."""
    if same <= 3 * LEAD_CHARS:
        return line
    return f"{line[:LEAD_CHARS]}…({same - 2 * LEAD_CHARS:,} more)…{line[same - LEAD_CHARS :]}"


def _with_context(lines: list[Toned], changed: list[int]) -> Iterator[Toned]:
    """Yield only the changed lines and their context, with "…" for each gap."""
    kept = {index + step for index in changed for step in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
    for index, line in enumerate(lines):
        if index in kept:
            yield line
        elif index == 0 or index - 1 in kept:
            yield Toned("  …", Tone.MUTED)


def _side_json(side: DiffSide) -> Document:
    values = {slot: stored_json(stored) for slot, stored in side.payloads._asdict().items()}
    return {**workflow_json(side.workflow), "took_ms": side.workflow.took, **values}


def diff_json(diff: WorkflowDiff) -> Document:
    first = diff.first_divergence
    return {
        "summary": diff_sentence(diff),
        "left": _side_json(diff.left),
        "right": _side_json(diff.right),
        "differences": list(diff.differences),
        "first_divergence": first,
        "steps": [
            {
                "left": pair.left and step_json(pair.left),
                "right": pair.right and step_json(pair.right),
                "differences": list(pair.differences),
            }
            for pair in diff.steps
        ],
        "notes": list(diff.notes),
    }
