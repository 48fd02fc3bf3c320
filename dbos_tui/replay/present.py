"""Replay results as text and as JSON."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from dbos_tui.replay.model import ReplayedCall, ReplayResult, ReplayVerdict
from dbos_tui.text.safe import clip, pad, safe, width_of

GLYPHS = {
    ReplayVerdict.DIVERGES: "✗",
    ReplayVerdict.FAILS: "✗",
    ReplayVerdict.UNKNOWN: "?",
    ReplayVerdict.MATCHES: "✓",
}
STEPS_HEADING = "Steps, reconstructed from this code (the original arguments may have differed):"
SHOWN_IDS = 3
SHOWN_GROUPS = 20
WIDEST_CALL = 120


def result_json(result: ReplayResult) -> dict[str, object]:
    def call_json(call: ReplayedCall) -> dict[str, object]:
        return {name: getattr(call, name) for name in ("function_id", "name", "arguments", "location")}

    return {
        "workflow_id": result.workflow_id,
        "replay": result.verdict,
        "reason": result.reason,
        "location": result.location,
        "stack": result.stack,
        "next": result.next and {**call_json(result.next), "topic": result.next.topic},
        "steps": [call_json(call) for call in result.steps],
    }


def arguments_text(call: ReplayedCall) -> str:
    """Return a call's arguments as they would be written between its parentheses."""
    if call.arguments is None:
        return ""
    named = (f"{name}={_value_text(value)}" for name, value in call.arguments["kwargs"].items())
    return ", ".join([*map(_value_text, call.arguments["args"]), *named])


def _value_text(value: Any) -> str:
    match value:
        case {"$repr": str(text)}:
            return text
        case list():
            return f"[{', '.join(map(_value_text, value))}]"
        case dict():
            return (
                "{"
                + ", ".join(f"{_value_text(key)}: {_value_text(item)}" for key, item in value.items())
                + "}"
            )
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _location_text(location: str | None) -> str:
    """Return a location, with a library's path shortened to its package."""
    return safe((location or "").rpartition("/site-packages/")[2])


def result_lines(result: ReplayResult) -> Iterator[str]:
    """Yield the verdict on one workflow, its steps with their arguments and lines, and any stack."""
    yield safe(f"{GLYPHS[result.verdict]} {result.workflow_id} {result.verdict}: {result.reason}")
    if result.location:
        yield f"  at {_location_text(result.location)}"
    calls = [*result.steps, *filter(None, [result.next])]
    if calls:
        yield from ("", STEPS_HEADING)
    locations = [_location_text(call.location) for call in calls]
    width = max(map(width_of, locations), default=0)
    digits = max((len(str(call.function_id)) for call in calls), default=0)
    next_mark = "✗" if result.verdict is ReplayVerdict.DIVERGES else "→"
    for call, location in zip(calls, locations, strict=True):
        mark = next_mark if call is result.next else " "
        text = clip(safe(f"{call.name}({arguments_text(call)})"), WIDEST_CALL)
        yield f"{mark} {call.function_id:>{digits}}  {pad(location, width)}  {text}"
    if result.stack:
        yield from ("", *map(safe, result.stack.splitlines()))


@dataclass
class _Group:
    first: ReplayResult
    count: int = 0
    ids: list[str] = field(default_factory=list)


def summary_lines(results: Iterable[ReplayResult]) -> Iterator[str]:
    """Yield the counts, then the workflows that do not match, grouped by verdict and line."""
    counts = Counter[ReplayVerdict]()
    groups: dict[object, _Group] = {}
    for result in results:
        counts[result.verdict] += 1
        if result.verdict is not ReplayVerdict.MATCHES:
            # An error's message often names its own order or customer, so only its type counts.
            cause = (
                result.reason.partition(":")[0] if result.verdict is ReplayVerdict.FAILS else result.reason
            )
            group = groups.setdefault(
                (result.verdict, result.workflow_name, result.location, cause), _Group(result)
            )
            group.count += 1
            group.ids += [result.workflow_id] * (group.count <= SHOWN_IDS)
    yield _counts_text(counts)
    order = list(GLYPHS)
    ranked = sorted(groups.values(), key=lambda group: (order.index(group.first.verdict), -group.count))
    width = max((width_of(safe(group.first.workflow_name)) for group in ranked[:SHOWN_GROUPS]), default=0)
    for group in ranked[:SHOWN_GROUPS]:
        first, more = group.first, group.count - len(group.ids)
        ids = ", ".join(group.ids) + (f" and {more:,} more" if more else "")
        yield f"{GLYPHS[first.verdict]} {pad(safe(first.workflow_name), width)}  {safe(first.reason)}"
        yield " " * (width + 4) + "    ".join(filter(None, (_location_text(first.location), safe(ids))))
    if hidden := ranked[SHOWN_GROUPS:]:
        yield f"… and {sum(group.count for group in hidden):,} more; --json lists every workflow"


def _counts_text(counts: Counter[ReplayVerdict]) -> str:
    plurals = {ReplayVerdict.MATCHES: "match", ReplayVerdict.DIVERGES: "diverge", ReplayVerdict.FAILS: "fail"}
    shown = [each for each in ReplayVerdict if counts[each] or each in plurals]
    return " · ".join(
        f"{counts[each]:,} {each if counts[each] == 1 else plurals.get(each, each)}" for each in shown
    )
