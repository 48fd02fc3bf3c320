"""A tool, and the parameters that it takes."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dbos_tui.api import Database
from dbos_tui.model.errors import UsageError
from dbos_tui.present.documents import Document

LARGEST_INTEGER = 2**31 - 1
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


@dataclass(frozen=True)
class Argument:
    flag: str  # as the command line spells it
    help: str
    kind: type = str
    required: bool = False
    choices: Sequence[str] = ()

    @property
    def name(self) -> str:
        return self.flag.replace("-", "_")

    @property
    def schema(self) -> Document:
        choices = {"enum": list(self.choices)} if self.choices else {}
        return {**_SCHEMAS[self.kind], **choices, "description": self.help}

    def check(self, value: object) -> None:
        if value is None:
            if self.required:
                raise UsageError(f"{self.name} is required")
        elif self.choices and value not in self.choices:
            raise UsageError(f"{self.name} is one of {', '.join(self.choices)}")
        elif type(value) is not self.kind or not _fits(value):
            raise UsageError(f"{self.name} takes {_IN_WORDS[self.kind]}")


def _fits(value: object) -> bool:
    if isinstance(value, list):
        return len(value) <= MOST_ITEMS and all(isinstance(item, str) and _fits(item) for item in value)
    if isinstance(value, str):
        return len(value) <= MOST_TEXT and not re.search("[\0\ud800-\udfff]", value)
    return isinstance(value, int) and 0 <= value <= LARGEST_INTEGER


@dataclass(frozen=True)
class Tool:
    words: Sequence[str]
    description: str
    arguments: Sequence[Argument]
    run: Callable[[Database, dict[str, Any]], Document]  # given the arguments by their flags

    @property
    def name(self) -> str:
        return "_".join(self.words).replace("-", "_")

    @property
    def schema(self) -> Document:
        return {
            "type": "object",
            "properties": {argument.name: argument.schema for argument in self.arguments},
            "required": [argument.name for argument in self.arguments if argument.required],
            "additionalProperties": False,
        }

    def call(self, database: Database, given: Mapping[str, Any]) -> Document:
        names = [argument.name for argument in self.arguments]
        if unknown := sorted(given.keys() - names):
            raise UsageError(f"{self.name} has no '{unknown[0][:80]}'; it takes {', '.join(names)}")
        for argument in self.arguments:
            argument.check(given.get(argument.name))
        return self.run(
            database, {a.flag: given[a.name] for a in self.arguments if given.get(a.name) is not None}
        )
