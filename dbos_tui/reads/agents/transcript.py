"""`workflow transcript`: an agent's run and its child workflows as a conversation."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Any

from dbos_tui.agents.conversation import WorkflowTree, conversation
from dbos_tui.db.connection import in_batches
from dbos_tui.model.errors import NotFound
from dbos_tui.model.notes import Note, capped, inferred, unavailable
from dbos_tui.model.transcript import TokenUsage, Transcript, Turn, TurnRole
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import Step, WorkflowDetail
from dbos_tui.present.workflows.transcript import MESSAGE_KEYS, VALUE_KEYS, transcript_json, transcript_lines
from dbos_tui.present.workflows.transcript_updates import TranscriptFollower
from dbos_tui.reads.declaration import WORKFLOW_ID, Answer, Read, ReadParam, SingleOutput, VerbatimOutput
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.reconnecting import reconnecting
from dbos_tui.reads.workflows.detail import COMPLETE_SECTION_ROWS, complete_detail, unreadable_notes
from dbos_tui.reads.workflows.steps import complete_steps
from dbos_tui.sdk.steps import StepKind, kind_of

MOST_WORKFLOWS = 200
MOST_STEPS = 5_000
MOST_BYTES = 30_000_000
DEEPEST_CHILD = 20
CHILDREN_AT_ONCE = 20
FOLLOW_SECONDS = 0.5
PAUSE_TO_READ_RATIO = 5

NO_MODEL_CALL = "no step holds a model reply in a known format, so these are its ordinary steps"

_Opened = tuple[WorkflowDetail, Iterable[Step]]


class _Reader:
    """Reads a tree of workflows until a limit is reached."""

    def __init__(self, inspector: Inspector) -> None:
        self._inspector = inspector
        self._seen: set[str] = set()
        self._steps = self._bytes = 0
        self.notes: list[Note] = []

    def read(self, workflow_id: str) -> WorkflowTree:
        return self._tree(*self._open(workflow_id), depth=0)

    def _open(self, workflow_id: str) -> _Opened:
        """Return a workflow's detail, and its steps with the first page already read."""
        detail = complete_detail(self._inspector, workflow_id)
        steps = complete_steps(self._inspector, workflow_id)
        return detail, () if "steps" in detail.unavailable else chain(list(islice(steps, 1)), steps)

    def _open_if_there(self, workflow_id: str) -> _Opened | None:
        try:
            return self._open(workflow_id)
        except NotFound:
            return None

    def _tree(self, detail: WorkflowDetail, unread: Iterable[Step], depth: int) -> WorkflowTree:
        self._seen.add(detail.workflow.id)
        self.notes += unreadable_notes(detail)
        if "stream_values" in detail.capped:
            self.notes.append(capped(f"streams stop at {COMPLETE_SECTION_ROWS:,} values"))
        own = detail.payloads
        held = (*own, *(item.value for item in detail.stream_values))
        self._bytes += sum(len(each.text) for each in held if each)
        steps = list(self._while_there_is_room(unread))
        starts = [step for step in steps if kind_of(step, None) is StepKind.CHILD_START]
        children = {}
        for some in in_batches(starts, CHILDREN_AT_ONCE):
            ids = list(dict.fromkeys(str(step.child_id) for step in some))
            wanted = [each for each in ids if self._may_read(each, depth + 1)]
            opened = dict(zip(wanted, self._inspector.db.each(self._open_if_there, wanted), strict=True))
            for step in some:
                if self._may_read(child_id := str(step.child_id), depth + 1) and (
                    child := self._child(opened[child_id], depth + 1)
                ):
                    children[step.function_id] = child
        return WorkflowTree(detail.workflow, own, steps, detail.stream_values, children)

    def _while_there_is_room(self, steps: Iterable[Step]) -> Iterator[Step]:
        for step in steps:
            if not self._has_room():
                return
            self._steps += 1
            self._bytes += sum(len(each.text) for each in (step.output, step.error) if each)
            yield step

    def _may_read(self, child_id: str, depth: int) -> bool:
        """Return whether a child is new and within the limits. Note a limit that it is past."""
        if child_id in self._seen or not self._has_room():
            return False
        if len(self._seen) >= MOST_WORKFLOWS or depth > DEEPEST_CHILD:
            self._stop_at(f"{MOST_WORKFLOWS} workflows, or {DEEPEST_CHILD} levels")
            return False
        return True

    def _child(self, opened: _Opened | None, depth: int) -> WorkflowTree | None:
        with suppress(NotFound):
            if opened:
                return self._tree(*opened, depth)
        self.notes.append(unavailable("a child workflow is gone, and with it its turns and tokens"))
        return None

    def _has_room(self) -> bool:
        if self._steps < MOST_STEPS and self._bytes < MOST_BYTES:
            return True
        self._stop_at(f"{MOST_STEPS:,} steps, or {MOST_BYTES // 10**6} MB")
        return False

    def _stop_at(self, limit: str) -> None:
        self.notes.append(capped(f"the turns and their totals stop at {limit}"))


def transcript(inspector: Inspector, workflow_id: str) -> Answer[Transcript]:
    """Read a workflow and its children as a conversation with token totals, noting what is missing or
    guessed.
    """
    reader = _Reader(inspector)
    run = reader.read(workflow_id)
    turns = conversation(run)
    calls = _model_calls(turns)
    own = [turn for turn in calls if not turn.copied]
    notes = [*reader.notes, *([] if calls or run.stream_values else [unavailable(NO_MODEL_CALL)])]
    guessed = {turn.role for turn in turns if turn.inferred}
    if TurnRole.TOOL in guessed:
        text = (
            "tool* results are paired with their calls by order alone: parallel calls may have each other's"
        )
        notes.append(replace(inferred(text), footnote=True))
    if TurnRole.USER in guessed:
        text = "no step stores a prompt: user* is a text from the workflow's input, or a message to it"
        notes.append(replace(inferred(text), footnote=True))
    answered = [turn for turn in own if not turn.error]
    if uncounted := sum(turn.usage is None for turn in answered):
        notes.append(unavailable(f"the totals leave out {count_of(uncounted, 'model call')} with no count"))
    priced = sum(bool(turn.usage and turn.usage.cost is not None) for turn in answered)
    if 0 < priced < len(answered):
        notes.append(unavailable(f"the cost is that of {priced:,} of {len(answered):,} model calls"))
    used, copied = (
        TokenUsage.total(turn.usage for turn in calls if turn.usage and turn.copied is wanted)
        for wanted in (False, True)
    )
    return Answer(
        [Transcript(run.workflow, tuple(turns), len(own), used, copied)], list(dict.fromkeys(notes))
    )


def _model_calls(turns: list[Turn]) -> list[Turn]:
    """Return one turn for each call to a model: the one that holds its tokens and duration."""
    firsts: dict[tuple[str, int], Turn] = {}
    for turn in turns:
        if turn.step and turn.role is TurnRole.ASSISTANT:
            firsts.setdefault((turn.workflow_id, turn.step.function_id), turn)
    return list(firsts.values())


def _followed(inspector: Inspector, workflow_id: str, notes: list[Note], full: bool) -> Iterator[str]:
    """Poll a workflow until it ends, and yield the new text of its transcript each time."""
    follower = TranscriptFollower(full=full)
    inspector.now()  # a database that was never reached is not waited for

    def read() -> tuple[float, Answer[Transcript]]:
        return time.monotonic(), transcript(inspector, workflow_id)

    while True:
        began, answer = reconnecting(inspector, read)
        notes[:] = [note for note in answer.notes if note.text != NO_MODEL_CALL]
        yield follower.new_text(answer.only)
        if not answer.only.workflow.is_active:
            return
        time.sleep(max(FOLLOW_SECONDS, PAUSE_TO_READ_RATIO * (time.monotonic() - began)))


def _answer(inspector: Inspector, workflow_id: str, full: bool = False, follow: bool = False) -> Answer[Any]:
    if follow:
        notes: list[Note] = []
        return Answer(_followed(inspector, workflow_id, notes, full), notes, shape=VerbatimOutput("--follow"))
    answer = transcript(inspector, workflow_id)
    answer.shape = SingleOutput(partial(transcript_lines, full=full), transcript_json)
    return answer


TRANSCRIPT = Read(
    ("workflow", "transcript"),
    "show an AI agent's run as a conversation, with its tool calls and tokens",
    _answer,
    SingleOutput(transcript_lines, transcript_json),
    (
        WORKFLOW_ID,
        ReadParam("full", "print long turns whole", bool, for_agents=False),
        ReadParam(
            "follow",
            "print steps and stream values as text as they arrive, until it ends",
            bool,
            for_agents=False,
        ),
    ),
    value_keys=VALUE_KEYS,
    message_keys=MESSAGE_KEYS,
)
