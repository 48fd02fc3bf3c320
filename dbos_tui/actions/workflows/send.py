"""The action that sends a JSON message to a workflow."""

import time
import uuid
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from dbos_tui.actions.declaration import Plan, Request
from dbos_tui.actions.draft import Draft, drafted, option_text
from dbos_tui.actions.workflows.checked_batches import CheckedWrite, on_workflow
from dbos_tui.actions.workflows.messages import (
    CLASS,
    MESSAGE,
    TOPIC,
    check_topic,
    prepare_message,
    why_receiver_changed,
)
from dbos_tui.actions.workflows.rewind import messages_in_words
from dbos_tui.actions.workflows.selection import SAMPLE
from dbos_tui.actions.workflows.send_many import plan_for_filter
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.by_id import get_workflow, workflows_by_id
from dbos_tui.db.queries.workflows.events_and_messages import unread_messages
from dbos_tui.db.queries.workflows.topics import message_was_read, topics_seen
from dbos_tui.db.writes.messages import Outgoing, send_messages
from dbos_tui.model import status
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.words import listed
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.agents.awaited_answers import awaited_answer

# A receiver on SQLite looks once a second.
READ_WAIT_SECONDS = 2.0
_READ_POLL_SECONDS = 0.05


def _describe(
    db: Connection, draft: Draft, workflow: Workflow, topic: str | None, seen: Mapping[str, bool]
) -> None:
    draft.facts.append(("Topic", topic or "none"))
    if seen:
        draft.facts.append(("Seen before", listed(list(seen), SAMPLE)))
    if unread := unread_messages(db, workflow.id):
        draft.facts.append(("Holds", messages_in_words(unread, "unread")))
    check_topic(draft, workflow, topic, seen)
    if not workflow.is_active:
        draft.warnings.append(f"It is {workflow.status}, so it will not read this unless it runs again.")


def _await_reading(
    workflow: Workflow, message_id: str, db: Connection, results: list[Result]
) -> list[Result]:
    """Wait briefly for the workflow to read the message, and return a result that says whether it did."""
    if results[0].outcome is not Outcome.DONE:
        return results
    running = workflow.is_active and workflow.status != status.DELAYED
    deadline = time.monotonic() + (READ_WAIT_SECONDS if running else 0)
    while message_was_read(db, message_id) is False and time.monotonic() < deadline:
        time.sleep(_READ_POLL_SECONDS)
    # The status comes first, since a workflow may read the message and then end.
    current = workflows_by_id(db, [workflow.id]).get(workflow.id, workflow)
    unread = message_was_read(db, message_id) is False
    return [replace(results[0], reason=_why_unread(current) if unread else "sent and read")]


def _why_unread(workflow: Workflow) -> str:
    if workflow.is_active:
        return "sent, and not read yet"
    if workflow.status == status.SUCCESS:
        return "stored, but it will never be read: the workflow has already succeeded"
    return f"stored, but the workflow is {workflow.status}, and will not read it unless it runs again"


@drafted
def _plan(db: Connection, request: Request, draft: Draft) -> Plan:
    if not request.named:
        return plan_for_filter(db, request, draft)
    workflow = get_workflow(db, request.targets[0])
    awaited = awaited_answer(db, workflow)
    usual_topic = awaited.topic if awaited else None
    topic = option_text(request, TOPIC.name) or usual_topic
    draft.headline = f"Send a message to {workflow.id} ({workflow.name}, {workflow.status})"
    seen = {usual_topic: True} if usual_topic else topics_seen(db, workflow)  # each such wait has its own
    draft.defaults[TOPIC.name], draft.suggestions[TOPIC.name] = usual_topic or "none", list(seen)
    _describe(db, draft, workflow, topic, seen)
    text, tag = prepare_message(db, request, draft, workflow, topic, awaited)
    message_id = str(uuid.uuid4())
    draft.logged |= {"topic": topic, "message_id": message_id}

    def landed(db: Connection, _: object) -> bool:
        deletes_when_read = not db.schema.has("notifications", "consumed")
        return deletes_when_read or message_was_read(db, message_id) is not None

    change = CheckedWrite(
        [workflow],
        lambda db, _: send_messages(db, topic, [Outgoing(message_id, workflow.id, text, tag)]),
        why_changed=why_receiver_changed,
        landed=landed,
    )
    plan = draft.plan([Result(workflow.id, Outcome.PLANNED)], change.batches)
    return replace(plan, afterwards=partial(_await_reading, workflow, message_id))


SEND = on_workflow(
    "send",
    "Send message",
    "send a JSON message to a workflow",
    plan=_plan,
    params=(MESSAGE, TOPIC, CLASS),
    filter_too=True,
    key="m",
    needs=(("notifications", None),),
    inserts_into=("notifications",),
)
