"""`workflow send --filter`: one message to every active workflow that a filter matches."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from dbos_tui.actions.declaration import Plan, Request
from dbos_tui.actions.draft import Draft, option_text
from dbos_tui.actions.workflows.batch_sizes import MOST_BYTES
from dbos_tui.actions.workflows.checked_batches import BATCH_ROWS, CheckedWrite
from dbos_tui.actions.workflows.messages import TOPIC, check_topic, prepare_message, why_receiver_changed
from dbos_tui.actions.workflows.selection import WorkflowSelection, tally_of
from dbos_tui.agents.replay_hazards import unanswered_request
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.steps.histories import read_histories
from dbos_tui.db.queries.workflows.topics import holders_of_unread, message_was_read, topics_seen
from dbos_tui.db.writes.messages import Outgoing, send_messages
from dbos_tui.model.results import Outcome
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import Workflow

_HOLDS_ONE = "it holds an unread message on this topic; to send another, name its ID"
_OWN_TOPIC = "its agent awaits an answer on a topic of its own; name its ID"


def plan_for_filter(db: Connection, request: Request, draft: Draft) -> Plan:
    """Return the plan. Receivers of one name and format are checked once, and a hazard stops them all."""
    selection, topic = WorkflowSelection(db, request), option_text(request, TOPIC.name)
    draft.headline = "Send a message"
    _skip_unfit(db, selection, topic)
    alike = defaultdict(list)
    for each in selection.taken:
        alike[each.name, each.app, each.serialization, each.framework].append(each)
    draft.facts.append(("Topic", topic or "none"))
    messages: dict[str, Outgoing] = {}
    for receivers in alike.values():
        check_topic(draft, receivers[0], topic, topics_seen(db, receivers[0]))
        text, tag = prepare_message(db, request, draft, receivers[0], topic)
        messages |= {each.id: Outgoing(str(uuid.uuid4()), each.id, text, tag) for each in receivers}
    # All or none, so that running it again with --allow sends nobody a second message.
    hazards, draft.hazards = draft.hazards, []
    results = [
        each.with_hazards(hazards) if each.outcome is Outcome.PLANNED else each
        for each in selection.results()
    ]
    taken = [selection.found[each.target] for each in results if each.outcome is Outcome.PLANNED]
    draft.headline = f"Send a message to {count_of(len(taken), 'workflow')}" if taken else "Nothing to send"
    draft.facts += [("Names", tally_of(each.name for each in taken))] if taken else []
    draft.warnings = list(dict.fromkeys([*selection.notes_on_owners(db), *draft.warnings]))
    draft.logged["topic"] = topic

    def landed(db: Connection, rows: Sequence[Workflow]) -> bool:
        deletes_when_read = not db.schema.has("notifications", "consumed")
        return deletes_when_read or any(message_was_read(db, messages[row.id].id) is not None for row in rows)

    longest = max((len(each.text) for each in messages.values()), default=1)
    change = CheckedWrite(
        taken,
        lambda db, rows: send_messages(db, topic, [messages[row.id] for row in rows]),
        [partial(_holding_unread, topic)],
        why_changed=why_receiver_changed,
        landed=landed,
        batch_rows=min(BATCH_ROWS, max(MOST_BYTES // longest, 1)),
        moves_payloads=False,
    )
    return draft.plan(results, change.batches)


def _skip_unfit(db: Connection, selection: WorkflowSelection, topic: str | None) -> None:
    """Skip the receivers that have ended, have an unread message on the topic, or await a reply to a
    request.
    """
    selection.skip_if(
        lambda each: None if each.is_active else f"it is {each.status}, so it would not read this"
    )
    holding = _holding_unread(topic, db, selection.taken)
    selection.skip_if(lambda each: holding.get(each.id))
    if db.schema.has("operation_outputs", "function_name"):
        histories = read_histories(db, [each.id for each in selection.taken], errors=False)
        asking = {each for each, history in histories if unanswered_request(history.steps)}
        selection.skip_if(lambda each: _OWN_TOPIC if each.id in asking else None)


def _holding_unread(topic: str | None, db: Connection, rows: Sequence[Workflow]) -> dict[str, str]:
    return dict.fromkeys(holders_of_unread(db, [row.id for row in rows], topic), _HOLDS_ONE)
