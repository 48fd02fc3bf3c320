"""The JSON that subcommands print. Keys are a public interface: add, but never rename or remove."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from dbos_tui.model.results import Result
from dbos_tui.model.stored import Stored
from dbos_tui.model.times import iso
from dbos_tui.model.workflow import Event, Step, Stream, StreamValue, Workflow, WorkflowDetail

Document = dict[str, Any]


class PayloadDocument(Document):
    """The JSON of a stored value. Its own type lets redaction find it within a larger document."""


def stored_json(stored: Stored | None) -> Document | None:
    """Decode a stored value and return its JSON document, or None if nothing is stored."""
    from dbos_tui import payloads  # a listing has none, and starts sooner
    from dbos_tui.present.payloads.rendering import payload_json

    return None if stored is None else PayloadDocument(payload_json(payloads.decode(stored)))


def workflow_json(workflow: Workflow) -> Document:
    return {
        "workflow_id": workflow.id,
        "status": workflow.status,
        "outcome": workflow.true_status,
        "name": workflow.name,
        "application_name": workflow.app,
        "application_version": workflow.version,
        "queue_name": workflow.queue,
        "created_at": iso(workflow.created_at),
        "started_at": iso(workflow.started_at),
        "first_started_at": iso(workflow.first_started_at),
        "completed_at": iso(workflow.ended_at),
        "executor_id": workflow.executor,
        "parent_workflow_id": workflow.parent_id,
        "forked_from": workflow.forked_from,
        "schedule_name": workflow.schedule,
    }


def detail_json(detail: WorkflowDetail) -> Document:
    workflow = detail.workflow
    return {
        **workflow_json(workflow),
        "updated_at": iso(workflow.updated_at),
        "deadline": iso(workflow.deadline),
        "delay_until": iso(workflow.delay_until),
        "priority": workflow.priority,
        "queue_partition_key": workflow.partition_key,
        "recovery_attempts": workflow.recovery_attempts,
        "attributes": attributes_of(detail.columns),
        "input": stored_json(detail.payloads.input),
        "output": stored_json(detail.payloads.output),
        "error": stored_json(detail.payloads.error),
        "events": list(map(_event_json, detail.events)),
        "messages": [
            {"topic": m.topic, "read": m.read, "sent_at": iso(m.sent_at), "value": stored_json(m.value)}
            for m in detail.messages
        ],
        "streams": [_stream_json(*each) for each in detail.streams_with_values()],
        "object_name": detail.columns.get("object_name"),
        "object_id": detail.columns.get("object_id"),
        "object_state": list(map(_event_json, detail.object_state)),
        "children": [child.id for child in detail.children],
        "forks": [fork.id for fork in detail.forks],
        "columns": dict(detail.columns),
        "truncated": sorted(detail.capped),
        "unavailable": dict(detail.unavailable),
    }


def _stream_json(stream: Stream, rows: list[StreamValue]) -> Document:
    from dbos_tui.payloads import is_stream_end

    values = [stored_json(item.value) for item in rows if not is_stream_end(item.value)]
    return {"key": stream.key, "closed": is_stream_end(stream.last), "values": values}


def _event_json(event: Event) -> Document:
    return {"key": event.key, "value": stored_json(event.value)}


def attributes_of(columns: Mapping[str, str | None]) -> object:
    """Return a workflow's attributes, parsed, or their stored text if it is not JSON."""
    text = columns.get("attributes")
    with suppress(ValueError, RecursionError):
        return json.loads(text or "null", parse_constant=str)
    return text


def step_json(step: Step) -> Document:
    return {
        "function_id": step.function_id,
        "function_name": step.name,
        "child_workflow_id": step.child_id,
        "output": stored_json(step.output),
        "error": stored_json(step.error),
        "started_at": iso(step.started_at),
        "completed_at": iso(step.completed_at),
        "key": step.key,
        "copied": step.copied,
    }


def result_json(result: Result) -> Document:
    return {
        "target": result.target,
        "outcome": result.outcome,
        "reason": result.reason,
        "new_workflow_id": result.new_workflow_id,
        "hazards": list(dict.fromkeys(hazard.kind for hazard in result.hazards)),
        **({"replay": result.replay} if result.replay else {}),
    }
