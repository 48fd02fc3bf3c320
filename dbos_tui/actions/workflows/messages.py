"""Checks a message for a workflow, and encodes it in a format that the workflow reads."""

import json
import re
from collections.abc import Mapping

from dbos_tui import payloads
from dbos_tui.actions.declaration import ActionParam, Request
from dbos_tui.actions.draft import Draft, Objection, option_text
from dbos_tui.actions.sdk_detection import sdk_evidence_for, sdks_of_closest
from dbos_tui.actions.workflows.selection import SAMPLE
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.payloads import read_payloads
from dbos_tui.db.queries.workflows.topics import messages_on_topic
from dbos_tui.diagnosis.hazards.other_actions import plain_text, wrong_shape
from dbos_tui.model.errors import Refused, UsageError
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.values import Call, Record
from dbos_tui.model.words import listed
from dbos_tui.model.workflow import Workflow
from dbos_tui.payloads.decoder import UNKNOWN
from dbos_tui.payloads.editing.typed import refuse_constant
from dbos_tui.payloads.encode import ENCODINGS
from dbos_tui.payloads.formats import PICKLE, PORTABLE, SUPERJSON, TAGGED
from dbos_tui.reads.agents.awaited_answers import AwaitedAnswer, message_hazards
from dbos_tui.sdk.declaration import Sdk
from dbos_tui.sdk.languages import SDKS

LONGEST_MESSAGE = 1_000_000
LONGEST_TOPIC = 500  # it is part of an index, whose entries Postgres limits
MESSAGE = ActionParam(
    "message", "Message", "the message, as JSON", metavar="JSON", positional=True, required=True
)
TOPIC = ActionParam("topic", "Topic", "the topic that it receives on (default: none)", metavar="T")
CLASS = ActionParam("class", "Class", "for a Java workflow, the class that it expects", metavar="NAME")
_STRING_OR_SPACE = re.compile(r'("(?:[^"\\]++|\\.)*+")|\s+')


def _checked_json(text: str | None) -> str:
    """Validate a message's JSON, and return it without spaces. It is not re-encoded, so no number is
    rounded.
    """
    if text is None:
        raise UsageError('write the message as JSON, such as {"approved": true}')
    if len(text) > LONGEST_MESSAGE:
        raise UsageError(f"the message is longer than {LONGEST_MESSAGE:,} characters")
    try:
        json.loads(text, parse_constant=refuse_constant)
    except RecursionError:
        raise UsageError("the message is nested too deeply") from None
    except ValueError as error:
        hint = "" if text[0] in '{["' else "; text goes in double quotes"
        raise UsageError(f"the message is not JSON: {error}{hint}") from None
    shape = payloads.decode(Stored.of(text, PORTABLE.name, Slot.MESSAGE))
    if not shape.readable:
        raise UsageError(f"the message cannot be used: {shape.reason}")
    return _STRING_OR_SPACE.sub(r"\1", text)


def _receiver(db: Connection, workflow: Workflow, class_name: str | None) -> Sdk | None:
    """Return the receiving workflow's SDK, or None if unclear. Object if that SDK has no use for
    `--class`.
    """
    sdks = sdks_of_closest(db, sdk_evidence_for(db, workflow))
    if class_name is None:
        return sdks[0] if len(sdks) == 1 else None
    if casting := next((sdk for sdk in sdks or SDKS if sdk.messages.with_classes), None):
        return casting
    raise Objection(f"leave out --class: this is a {sdks[0].name} workflow")


def _encoded(draft: Draft, text: str, tag: str, sdk: Sdk | None, class_name: str | None) -> str:
    """Return the message serialized for the receiver, and warn of types that it may not expect."""
    if sdk and sdk.messages.misfit:
        draft.warnings.append(f"If it is not of the type that the workflow expects, {sdk.messages.misfit}.")
    if sdk is None or sdk.messages.with_classes is None:
        return text if tag == PORTABLE.name else ENCODINGS[tag].context(json.loads(text))
    try:
        text = sdk.messages.with_classes(text, class_name)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if text.startswith('{"@class":"java.util.HashMap"') and not class_name:
        draft.warnings.append("It arrives as a Map. For an object of the application's own, give --class.")
    return text


def _format_for(db: Connection, workflow: Workflow, sdk: Sdk | None) -> str:
    """Return the name of the format to store the message in.

    If the schema has no format tag for messages, it must be the receiver's own format.
    """
    if sdk and sdk.messages.with_classes and db.schema.has("notifications", "serialization"):
        return sdk.encodings[0].format.name
    if db.schema.has("notifications", "serialization"):
        return PORTABLE.name
    stored = read_payloads(db, [workflow.id], [Slot.INPUT]).get(workflow.id)
    name = payloads.decode(stored.input).format if stored and stored.input else "an unknown format"
    if name not in (PICKLE.name, SUPERJSON.name):
        raise Refused(f"messages have no format tag here, and the receiver's ({name}) cannot be written")
    return name


def _custom_serializer(db: Connection, workflow: Workflow) -> str | None:
    """Return a description of the workflow's custom serializer, or None if it has none.

    Python leaves scheduled runs untagged whatever the serializer, so their input is examined.
    """
    if tag := workflow.serialization:
        return None if tag in TAGGED else f"the serializer {tag}"
    stored = read_payloads(db, [workflow.id], [Slot.INPUT]).get(workflow.id)
    is_custom = stored and stored.input and payloads.decode(stored.input).format == UNKNOWN
    return "an unknown serializer" if is_custom else None


def _class_of(message: Stored) -> str | None:
    """Return the application's class that a message is an object of, if it is one."""
    value = payloads.decode(message).value
    return value.type if isinstance(value, Record | Call) else None


def why_receiver_changed(seen: Workflow, current: Workflow) -> str | None:
    """Return a reason to skip the send if the receiver has ended since the plan. Other changes do not
    matter.
    """
    ended = seen.is_active and not current.is_active
    return f"it became {current.status} after the plan was made" if ended else None


def check_topic(draft: Draft, workflow: Workflow, topic: str | None, seen: Mapping[str, bool]) -> None:
    """Refuse a topic that is too long, and warn if workflows of this name have read only on others."""
    if topic and len(topic) > LONGEST_TOPIC:
        raise UsageError(f"the topic is longer than {LONGEST_TOPIC} characters")
    read_on = [each for each, was_read in seen.items() if was_read]
    if read_on and topic not in read_on:
        draft.warnings.append(
            f"Workflow {workflow.name} has been seen to read only on {listed(read_on, SAMPLE)}."
        )


def prepare_message(
    db: Connection,
    request: Request,
    draft: Draft,
    workflow: Workflow,
    topic: str | None,
    awaited: AwaitedAnswer | None = None,
) -> tuple[str, str]:
    """Return the request's message as it will be stored, and its format. Add its hazards to the draft."""
    class_name = option_text(request, CLASS.name)
    sdk = _receiver(db, workflow, class_name)
    tag = _format_for(db, workflow, sdk)
    if custom := _custom_serializer(db, workflow):
        draft.check(plain_text("message", custom))
    typed = _checked_json(option_text(request, MESSAGE.name))
    text = _encoded(draft, typed, tag, sdk, class_name)
    draft.check_not_masked(typed, "the message")
    draft.check(*message_hazards(workflow, awaited, topic, json.loads(typed)))
    if not _class_of(Stored.of(text, tag, Slot.MESSAGE)):
        classes = [_class_of(each) for each in messages_on_topic(db, workflow, topic)]
        names = sorted(set(filter(None, classes))) if all(classes) else []
        draft.check(*wrong_shape(topic, names, can_name_class=bool(sdk and sdk.messages.with_classes)))
    return text, tag
