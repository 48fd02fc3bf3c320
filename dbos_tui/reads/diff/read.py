"""`workflow diff`: reads two workflows and compares them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, islice

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.payloads import ALL_SLOTS, read_digests, read_payloads, read_whole, why_unreadable
from dbos_tui.db.queries.steps.listing import all_steps
from dbos_tui.db.queries.workflows.by_id import no_such_workflow, refuse_shared_ids, workflows_by_id
from dbos_tui.model.notes import capped, unavailable
from dbos_tui.model.stored import WHOLE_PAYLOAD_BYTES, Stored
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import Payloads, Step
from dbos_tui.reads.declaration import WORKFLOW_ID, Answer, Read, SingleOutput
from dbos_tui.reads.diff.compare import compare_steps, differences, paired, same_text
from dbos_tui.reads.diff.model import DiffSide, WorkflowDiff
from dbos_tui.reads.diff.present import diff_json, diff_lines
from dbos_tui.reads.inspector import Inspector

MOST_STEPS = 5_000
STEP_VALUE_BYTES = 8_000
LARGER_VALUES_BYTES = 10_000_000
DIGESTED_BYTES = 1_000_000_000

_Pair = tuple[Stored | None, Stored | None]


def _answer(inspector: Inspector, left_id: str, right_id: str) -> Answer[WorkflowDiff]:
    db, ids = inspector.db, [left_id, right_id]
    refuse_shared_ids(db, ids)
    workflows = workflows_by_id(db, ids)
    stored = read_payloads(db, ids, whole_bytes=WHOLE_PAYLOAD_BYTES)
    for each in ids:
        if each not in workflows or each not in stored:
            raise no_such_workflow(db, each)
    notes = [
        unavailable(f"{slot.value}s were not compared: {why}")
        for slot in ALL_SLOTS
        if (why := why_unreadable(db, slot))
    ]
    steps: list[list[Step]] = [[], []]
    if reason := db.schema.lacks("operation_outputs"):
        notes.append(unavailable(f"steps were not compared: {reason}"))
    else:
        steps = [list(islice(all_steps(db, each, STEP_VALUE_BYTES), MOST_STEPS + 1)) for each in ids]
    if any(len(own) > MOST_STEPS for own in steps):
        notes.append(capped(f"only the first {MOST_STEPS:,} steps were compared"))
    pairs = list(paired(*(own[:MOST_STEPS] for own in steps)))
    values: list[_Pair] = list(zip(stored[left_id], stored[right_id], strict=True))
    values += (
        (getattr(a, part, None), getattr(b, part, None)) for a, b in pairs for part in ("output", "error")
    )
    large = _LargeValues(db, [pair for pair in values if not all(each.whole for each in pair if each)])
    left, right = (DiffSide(workflows[each], large.of_workflow(stored[each])) for each in ids)
    compared = tuple(compare_steps(large.of_step(a), large.of_step(b), large.digests) for a, b in pairs)
    notes += large.notes
    texts = tuple(note.text for note in notes)
    return Answer(
        [WorkflowDiff(left, right, differences(left, right, large.digests), compared, texts)], notes
    )


class _LargeValues:
    """Compares values that were read only as previews: by digest, and whole for as many as fit a budget."""

    def __init__(self, db: Connection, pairs: Sequence[_Pair]) -> None:
        self._whole: dict[Stored, Stored] = {}
        # Only values of one size can have one text.
        alike = [(a, b) for a, b in pairs if a and b and a.size == b.size]
        spent = accumulate(a.size + b.size for a, b in alike)
        checked = [pair for pair, total in zip(alike, spent, strict=True) if total <= DIGESTED_BYTES]
        self.digests = read_digests(db, [each for pair in checked for each in pair])
        allowance, unchecked, undecoded = LARGER_VALUES_BYTES, 0, 0
        for a, b in sorted(pairs, key=self._seem_the_same):  # the differences first, to show them
            cut, same = [each for each in (a, b) if each and not each.whole], self._seem_the_same((a, b))
            size = sum(each.size for each in cut)
            if size <= allowance and not (same and cut[0].size > WHOLE_PAYLOAD_BYTES):
                allowance -= size
                self._whole |= {each: read_whole(db, each) for each in cut}
            elif same and cut[0].cell not in self.digests:
                unchecked += len(cut)
            elif a and b and not same:
                undecoded += len(cut)
        self.notes = [
            capped(f"{count_of(count, 'large value')} compared {how}")
            for count, how in (
                (unchecked, "by size and beginning only"),
                (undecoded, "as stored, not decoded"),
            )
            if count
        ]

    def _seem_the_same(self, pair: _Pair) -> bool:
        return bool(pair[0] and pair[1] and same_text(pair[0], pair[1], self.digests))

    def of_workflow(self, own: Payloads) -> Payloads:
        return Payloads(*map(self._of, own))

    def of_step(self, step: Step | None) -> Step | None:
        return step and replace(step, output=self._of(step.output), error=self._of(step.error))

    def _of(self, stored: Stored | None) -> Stored | None:
        return stored and self._whole.get(stored, stored)


DIFF = Read(
    ("workflow", "diff"),
    "compare two workflows step by step",
    _answer,
    SingleOutput(diff_lines, diff_json),
    (
        replace(WORKFLOW_ID, name="left_id"),
        replace(WORKFLOW_ID, name="right_id", help="the ID to compare it with"),
    ),
)
