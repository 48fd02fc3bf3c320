"""A JSON document made fit to hand to someone else: secrets masked, or all stored values left out."""

import re
from collections.abc import Collection
from typing import Any

from dbos_tui.payloads.secrets import MASK, labels_a_secret, masked_data, masked_text
from dbos_tui.present.documents import PayloadDocument

LEFT_OUT = "<left out>"

# The next question needs these exactly, even an ID such as reset-token:42.
# A report's Markdown is masked piece by piece: masking it whole could swallow a fence.
_IDENTIFIERS = re.compile(
    r"(\w+_)?(ids?|uuid|name)|targets?|children|forks|forked_from|filter|command|markdown"
)


def redacted(document: Any, value_keys: Collection[str] = (), *, values: bool = True) -> Any:
    """`value_keys` hold stored values that are not payloads."""

    def member(record: dict[str, Any], key: str) -> Any:
        value = record[key]
        if value is None:
            return None
        if labels_a_secret(record, key):
            return MASK
        if key in value_keys and not isinstance(value, PayloadDocument):
            return masked_data(value) if values else LEFT_OUT
        return value if _IDENTIFIERS.fullmatch(key) else walk(value)

    def walk(part: Any) -> Any:
        match part:
            case PayloadDocument():
                return _payload(part, values)
            case dict():
                return {key: member(part, key) for key in part}
            case list() | tuple():
                return list(map(walk, part))
        return masked_text(part) if isinstance(part, str) else part

    return walk(document)


def _payload(payload: PayloadDocument, values: bool) -> dict[str, Any]:
    """Text that was not decoded cannot be searched for secrets, so it is never passed on."""
    if not payload["readable"]:
        return {**payload, "raw": LEFT_OUT, "reason": masked_data(payload["reason"]) if values else None}
    return {**payload, "value": masked_data(payload["value"]) if values else LEFT_OUT}
