"""A tool, and the parameters that it takes."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dbos_tui.api import Database
from dbos_tui.model.errors import UsageError
from dbos_tui.model.filters import KEYS, Filter
from dbos_tui.present.json_documents import Document
from dbos_tui.reads.declaration import LARGEST_INTEGER, ReadParam

MOST_TEXT = 100_000
MOST_ITEMS = 1_000

_SCHEMAS: dict[type, Document] = {
    int: {"type": "integer", "minimum": 0, "maximum": LARGEST_INTEGER},
    bool: {"type": "boolean"},
    str: {"type": "string"},
    list: {"type": "array", "items": {"type": "string"}},
}
_IN_WORDS = {
    int: f"a whole number from 0 to {LARGEST_INTEGER}",
    bool: "true or false",
    str: f"valid text of up to {MOST_TEXT:,} characters",
    list: f"a list of up to {MOST_ITEMS:,} texts",
}


def _name(param: ReadParam) -> str:
    return param.name.replace("-", "_")


def _kind(param: ReadParam) -> type:
    return str if param.kind is Filter else param.kind


def _schema(param: ReadParam) -> Document:
    choices = {"enum": list(param.choices)} if param.choices else {}
    keys = f". Keys: {' '.join(KEYS)}" if param.kind is Filter else ""
    return {**_SCHEMAS[_kind(param)], **choices, "description": param.help + keys}


def _check(param: ReadParam, value: object) -> None:
    if value is None:
        if param.required:
            raise UsageError(f"{_name(param)} is required")
    elif param.choices and value not in param.choices:
        raise UsageError(f"{_name(param)} is one of {', '.join(param.choices)}")
    elif type(value) is not _kind(param) or not _fits(value):
        raise UsageError(f"{_name(param)} takes {_IN_WORDS[_kind(param)]}")


def _fits(value: object) -> bool:
    if isinstance(value, list):
        return len(value) <= MOST_ITEMS and all(isinstance(item, str) and _fits(item) for item in value)
    if isinstance(value, str):
        return len(value) <= MOST_TEXT and not re.search("[\0\ud800-\udfff]", value)
    return isinstance(value, int) and 0 <= value <= LARGEST_INTEGER


@dataclass(frozen=True)
class Tool:
    """An MCP tool: its name, its parameters and the function that runs it."""

    words: Sequence[str]
    description: str
    params: Sequence[ReadParam]
    run: Callable[[Database, dict[str, Any]], Document]  # given the arguments by Param.name

    @property
    def name(self) -> str:
        return "_".join(self.words).replace("-", "_")

    @property
    def offered(self) -> dict[str, ReadParam]:
        """Return the parameters that agents may pass, by their MCP names."""
        return {_name(param): param for param in self.params if param.for_agents}

    @property
    def schema(self) -> Document:
        return {
            "type": "object",
            "properties": {name: _schema(param) for name, param in self.offered.items()},
            "required": [name for name, param in self.offered.items() if param.required],
            "additionalProperties": False,
        }

    def call(self, database: Database, given: Mapping[str, Any]) -> Document:
        """Validate the arguments, and run the tool."""
        offered = self.offered
        if unknown := sorted(given.keys() - offered.keys()):
            raise UsageError(f"{self.name} has no '{unknown[0][:80]}'; it takes {', '.join(offered)}")
        for name, param in offered.items():
            _check(param, given.get(name))
        return self.run(
            database, {offered[key].name: value for key, value in given.items() if value is not None}
        )
