"""Two workflows, read and compared."""

from dataclasses import replace
from itertools import islice

from dbos_tui.db.queries.payloads import ALL_SLOTS, read_payloads, read_whole, why_unreadable
from dbos_tui.db.queries.steps import all_steps
from dbos_tui.db.queries.workflows import no_such_workflow, workflows_by_id
from dbos_tui.diagnosis.diff import compare_steps, differences, paired
from dbos_tui.model.diff import Diff, Side
from dbos_tui.model.notes import capped, unavailable
from dbos_tui.model.stored import WHOLE_PAYLOAD_BYTES, Stored
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import Step
from dbos_tui.present.diff import diff_json, diff_lines
from dbos_tui.reads.declaration import WORKFLOW_ID, Answer, Read, Single
from dbos_tui.reads.session import Inspector

MOST_STEPS = 5_000
STEP_VALUE_BYTES = 8_000
LARGER_VALUES_BYTES = 10_000_000


def diff(inspector: Inspector, left_id: str, right_id: str) -> Diff:
    return _answer(inspector, left_id, right_id).only


def _answer(inspector: Inspector, left_id: str, right_id: str) -> Answer[Diff]:
    db, ids = inspector.db, [left_id, right_id]
    workflows = workflows_by_id(db, ids)
    stored = read_payloads(db, ids, whole_bytes=WHOLE_PAYLOAD_BYTES)
    for each in ids:
        if each not in workflows or each not in stored:
            raise no_such_workflow(each)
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
    left, right = (
        Side(workflows[each], stored[each], len(own) > MOST_STEPS)
        for each, own in zip(ids, steps, strict=True)
    )
    if left.steps_capped or right.steps_capped:
        notes.append(capped(f"only the first {MOST_STEPS:,} steps were compared"))
    rest = _Rest(inspector)
    pairs = tuple(
        compare_steps(rest.of_step(a), rest.of_step(b))
        for a, b in paired(*(own[:MOST_STEPS] for own in steps))
    )
    own = [getattr(side.payloads, slot.value) for side in (left, right) for slot in ALL_SLOTS]
    if cut := rest.left_cut + sum(not each.whole for each in own if each):
        notes.append(capped(f"{count_of(cut, 'large value')} compared by size and beginning only"))
    found = Diff(left, right, differences(left, right), pairs, tuple(note.text for note in notes))
    return Answer([found], notes)


class _Rest:
    """Reads the rest of step values that came as previews, until its allowance is spent."""

    def __init__(self, inspector: Inspector) -> None:
        self._inspector = inspector
        self._allowance = LARGER_VALUES_BYTES
        self.left_cut = 0

    def of_step(self, step: Step | None) -> Step | None:
        return step and replace(step, output=self._of(step.output), error=self._of(step.error))

    def _of(self, stored: Stored | None) -> Stored | None:
        if stored is None or stored.whole:
            return stored
        if stored.size > min(self._allowance, WHOLE_PAYLOAD_BYTES):
            self.left_cut += 1
            return stored
        self._allowance -= stored.size
        return read_whole(self._inspector.db, stored)


DIFF = Read(
    ("workflow", "diff"),
    "compare two workflows step by step",
    _answer,
    Single(diff_lines, diff_json),
    (replace(WORKFLOW_ID, name="left_id"), replace(WORKFLOW_ID, name="right_id", help="the other's ID")),
)
