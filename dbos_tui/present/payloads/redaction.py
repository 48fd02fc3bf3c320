"""Redacts what goes to an agent or into a report: stored values become shapes, are masked, or are left
out.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from dbos_tui.model.notes import Note, unavailable
from dbos_tui.model.payload_visibility import Disclosure, QuotingText
from dbos_tui.payloads.secrets import masked_data, masked_text
from dbos_tui.present.json_documents import PayloadDocument
from dbos_tui.present.payloads.shapes import shape_of

LEFT_OUT = "<left out>"
SHAPES_ONLY = unavailable(
    "stored values are shown as their shapes only; a server started with `mcp --payloads` adds them, masked"
)

# The next question needs these exactly, even an ID such as reset-token:42.
# A report's Markdown is masked piece by piece: masking it whole could swallow a fence.
_IDENTIFIERS = re.compile(
    r"(\w+_)?(ids?|uuid|name)|targets?|children|forks|forked_from|filter|command|markdown"
)
# A step, tool, event, stream or topic whose name says "secret" has a secret as its result.
_NAME_KEYS = ("name", "function_name", "tool", "key", "topic")
_RESULT_KEYS = ("output", "result", "text", "value", "values")
_ERROR_KEYS = {"type", "class", "message", "cause", "errors", "attributes", "stack"}


@dataclass
class Redactor:
    """Applies one level of disclosure to values and to whole JSON documents."""

    disclosure: Disclosure
    value_keys: Collection[str] = ()  # the keys that hold stored values but are no payloads
    message_keys: Collection[str] = ()  # those that hold an error message, or a name read from a payload
    gave_shapes: bool = False

    @property
    def notes(self) -> list[Note]:
        """Return a note if any value so far was replaced by its shape."""
        return [SHAPES_ONLY] if self.gave_shapes else []

    def value(self, data: Any, names: Sequence[object] = ()) -> Any:
        """Return a stored value as the disclosure level allows: left out, as types only, or with secrets
        masked.

        `names`, such as its step's, help to decide whether the whole value is a secret.
        """
        if self.disclosure is Disclosure.NOTHING:
            return LEFT_OUT
        if self.disclosure is Disclosure.SHAPES:
            self.gave_shapes = True
            return shape_of(data)
        return masked_data(data, names)

    def message(self, text: str) -> str:
        """Return an error's message or stack as it may be shown."""
        return LEFT_OUT if self.disclosure is Disclosure.NOTHING else masked_text(text)

    def document(self, part: Any, names: Sequence[object] = ()) -> Any:
        """Return a copy of a JSON document with its stored values redacted and its sentences masked."""
        match part:
            case PayloadDocument():
                return self._payload(part, names)
            case dict():
                return {key: self._member(part, key) for key in part}
            case list() | tuple():
                return [self.document(item, names) for item in part]
            case QuotingText() if self.disclosure.hides_values:
                self.gave_shapes = True
                return masked_text(part.without_values)
        return masked_text(part) if isinstance(part, str) else part

    def _member(self, record: dict[str, Any], key: str) -> Any:
        item = record[key]
        names = [record.get(each) for each in _NAME_KEYS] if key in _RESULT_KEYS else []
        if item is None or isinstance(item, PayloadDocument):
            return self.document(item, names)
        if key in self.value_keys:
            return self.value(item, names)
        if key in self.message_keys:
            return self.message(item)
        return item if _IDENTIFIERS.fullmatch(key) else self.document(item, names)

    def _payload(self, payload: PayloadDocument, names: Sequence[object]) -> dict[str, Any]:
        shows_messages = self.disclosure is not Disclosure.NOTHING
        if not payload["readable"]:  # so it cannot be searched for secrets
            reason = self.message(payload["reason"]) if shows_messages and payload["reason"] else None
            return {**payload, "raw": LEFT_OUT, "reason": reason}
        data = payload["value"]
        is_error = shows_messages and isinstance(data, dict) and data.keys() == {*_ERROR_KEYS, "wrapper"}
        return {**payload, "value": self._error(data) if is_error else self.value(data, names)}

    def _error(self, error: dict[str, Any]) -> dict[str, Any]:
        """Return an error with its message and stack masked. Its attributes are values like any other."""
        inner = {
            key: self._error(item) for key, item in error.items() if key in ("cause", "wrapper") and item
        }
        return {
            **error,
            **inner,
            "message": self.message(error["message"]),
            "stack": self.message("\n".join(error["stack"])).splitlines(),
            "errors": list(map(self._error, error["errors"])),
            "attributes": error["attributes"] and self.value(error["attributes"]),
        }


def redacted(document: Any, disclosure: Disclosure = Disclosure.SHAPES) -> Any:
    """Return a copy of a JSON document or a text, with secrets masked and payloads hidden as `disclosure`
    says.
    """
    return Redactor(disclosure).document(document)
