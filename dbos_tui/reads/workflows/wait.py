"""Waiting until a workflow ends, and giving its result."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from dbos_tui import payloads
from dbos_tui.db.queries.payloads import read_payloads, why_unreadable
from dbos_tui.db.queries.workflows.by_id import get_workflow
from dbos_tui.model import status
from dbos_tui.model.notes import Note, unavailable
from dbos_tui.model.stored import WHOLE_PAYLOAD_BYTES, Slot, Stored
from dbos_tui.model.times import SECOND, parse_timeout
from dbos_tui.model.workflow import Payloads, Workflow
from dbos_tui.present.json_documents import Document, stored_json, workflow_json
from dbos_tui.present.payloads.rendering import as_text, can_load
from dbos_tui.reads.declaration import WORKFLOW_ID, Answer, Read, ReadParam, SingleOutput
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.reconnecting import reconnecting
from dbos_tui.reads.workflows.detail import with_full_text
from dbos_tui.text.columns import Clock
from dbos_tui.text.safe import safe

FAILED, TIMED_OUT = 1, 4
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.05, 1.0

TIMEOUT = ReadParam("timeout", "exit with 4 after this long (default: never; 0 checks once)", metavar="TIME")


class WaitResult(NamedTuple):
    """A workflow as it was when the wait ended, with its output or error if it has finished."""

    workflow: Workflow
    output: Stored | None = None
    error: Stored | None = None


def seconds_in(timeout: str | None) -> float:
    """Parse a timeout such as "30s" into seconds. None means infinity."""
    return float("inf") if timeout is None else parse_timeout(timeout) / SECOND


def _wait(inspector: Inspector, workflow_id: str, timeout: str | None = None) -> Answer[WaitResult]:
    deadline = time.monotonic() + seconds_in(timeout)
    inspector.now()  # a database that was never reached is not waited for
    return reconnecting(inspector, lambda: _wait_until(inspector, workflow_id, deadline), deadline)


def _wait_until(inspector: Inspector, workflow_id: str, deadline: float) -> Answer[WaitResult]:
    db, pause = inspector.db, FIRST_PAUSE_SECONDS
    while (workflow := get_workflow(db, workflow_id)).status not in status.FINISHED:
        if (left := deadline - time.monotonic()) <= 0:
            return Answer([WaitResult(workflow)], exit_status=TIMED_OUT)
        with inspector.progress(f"{workflow.id} is {workflow.status}"):
            time.sleep(min(pause, left))
        pause = min(pause * 2, LONGEST_PAUSE_SECONDS)
        db.expire_schema()
    succeeded = workflow.status == status.SUCCESS
    slot = Slot.OUTPUT if succeeded else Slot.ERROR
    found = read_payloads(db, [workflow.id], [slot], WHOLE_PAYLOAD_BYTES).get(workflow.id, Payloads())
    stored = found.output or found.error
    notes: list[Note] = []
    if stored and can_load(stored):
        stored = with_full_text(inspector, stored, whole=True)
    if stored and not (payload := payloads.decode(stored)).readable:
        reason = payload.reason if stored.whole else "it is too large"
        text = (
            f"its {slot.value} is not decoded: {reason}; workflow get --raw {slot.value} prints it as stored"
        )
        notes.append(unavailable(text))
    elif not stored and (reason := why_unreadable(db, slot)):
        notes.append(unavailable(f"its {slot.value} cannot be read: {reason}"))
    if succeeded:
        return Answer([WaitResult(workflow, output=stored)], notes)
    return Answer([WaitResult(workflow, error=stored)], notes, exit_status=FAILED)


def waited_lines(waited: WaitResult, clock: Clock) -> Iterator[str]:
    """Yield only the output of a success, so that it can be piped, or else the status and any error."""
    workflow = waited.workflow
    if workflow.status not in status.FINISHED:
        yield safe(f"{workflow.id} is still {workflow.status}; workflow why says what it waits for")
    elif workflow.status != status.SUCCESS:
        yield safe(f"{workflow.id} ended as {workflow.status}")
    if (stored := waited.output or waited.error) and (payload := payloads.decode(stored)).readable:
        yield as_text(payload)


def waited_json(waited: WaitResult) -> Document:
    return {
        **workflow_json(waited.workflow),
        "output": stored_json(waited.output),
        "error": stored_json(waited.error),
    }


WAIT = Read(
    ("workflow", "wait"),
    "wait until a workflow ends, and print its result",
    _wait,
    SingleOutput(waited_lines, waited_json),
    (WORKFLOW_ID, TIMEOUT),
    for_agents=False,
)
