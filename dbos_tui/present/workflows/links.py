"""The URLs that the `[links]` of the configuration make for a workflow."""

import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import quote

from dbos_tui.model.times import MINUTE
from dbos_tui.model.workflow import WorkflowDetail
from dbos_tui.present.json_documents import attributes_of

# Executors stamp their logs by their own clocks, and some databases date workflows to the second.
MARGIN_MS = MINUTE

_TRACE_PARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-")


def links_for(detail: WorkflowDetail, templates: Mapping[str, str], now: int) -> dict[str, str]:
    """Return a URL for each template, by name. One is left out if the workflow lacks a value for it."""
    workflow = detail.workflow
    values = {
        "workflow_id": workflow.id,
        "name": workflow.name,
        "executor_id": workflow.executor,
        "trace_id": _trace_id(detail),
        "from_ms": int(workflow.created_at or 0) - MARGIN_MS,
        "to_ms": int(now if workflow.is_active else workflow.ended_at or now) + MARGIN_MS,
    }
    encoded = {key: quote(str(value), safe="", errors="replace") for key, value in values.items() if value}
    links = {}
    for name, template in templates.items():
        with suppress(KeyError):
            links[name] = template.format_map(encoded)
    return links


def _trace_id(detail: WorkflowDetail) -> str | None:
    """Return the ID of the OpenTelemetry trace that was propagated to the workflow, or None."""
    match attributes_of(detail.columns):
        case {"dbos.otelContext": {"traceparent": str(parent)}} if found := _TRACE_PARENT.match(parent):
            return found[1]
    return None
