"""A tool, and the parameters that it takes."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dbos_tui.api import Database
from dbos_tui.model.errors import UsageError
from dbos_tui.model.filters import Filter
from dbos_tui.present.json_documents import Document
from dbos_tui.reads.declaration import LARGEST_INTEGER, ReadParam

MOST_TEXT = 100_000
MOST_ITEMS = 1_000

_SCHEMAS: dict[type, Document] = {
    int: {"type": "integer"},
    bool: {"type": "boolean"},
    str: {"type": "string"},
    list: {"type": "array", "items": {"type": "string"}},
}
# An agent pays for the list of tools in every conversation. So only these parameters are described, whose
# form or meaning the name does not give. The others are described when a call names an unknown one.
_DESCRIPTIONS = {
    "step": "number or name",
    "input": "JSON",
    "result": "STEP=JSON",
    "message": "JSON",
    "when": "90m, or ISO time",
    "start": "2d, or ISO time",
    "rate_limit": "100/60",
    "older_than": "30d",
}
# These are accepted and not listed: a plan names them where they apply.
_UNLISTED = ("allow", "force", "executor_gone", "harmless")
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
    description = _DESCRIPTIONS.get(_name(param)) if param.kind is str else None
    return {**_SCHEMAS[_kind(param)], **choices, **({"description": description} if description else {})}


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
        listed = {name: _schema(param) for name, param in self.offered.items() if name not in _UNLISTED}
        required = [name for name, param in self.offered.items() if param.required]
        return {"type": "object", "properties": listed, **({"required": required} if required else {})}

    def call(self, database: Database, given: Mapping[str, Any]) -> Document:
        """Validate the arguments, and run the tool."""
        offered = self.offered
        if unknown := sorted(given.keys() - offered.keys()):
            described = "; ".join(f"{name} ({param.help})" for name, param in offered.items())
            raise UsageError(f"{self.name} has no '{unknown[0][:80]}'; it takes {described}")
        for name, param in offered.items():
            _check(param, given.get(name))
        return self.run(
            database, {offered[key].name: value for key, value in given.items() if value is not None}
        )
