"""Durable objects. One has no row of its own: it is known by its stored state and by its calls."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from dbos_tui.model.export import ExportedRow
from dbos_tui.model.workflow import Event, Workflow


class ObjectKey(NamedTuple):
    """The application, name and ID that identify a durable object."""

    app: str | None  # None if it has only calls that no application has claimed
    name: str
    id: str

    @property
    def address(self) -> str:
        """Return `NAME/ID`, as commands and filters take it."""
        return f"{self.name}/{self.id}"


@dataclass(frozen=True, slots=True)
class DurableObject:
    """A durable object with the size of its state and its newest call."""

    key: ObjectKey
    state_keys: int | None  # None if the state cannot be read
    updated_at: int | None  # of the state
    last_call: Workflow | None

    @property
    def active_at(self) -> int:
        """Return when the durable object was last called or changed."""
        return max(self.updated_at or 0, self.last_call.created_at if self.last_call else 0)


@dataclass(frozen=True, slots=True)
class ObjectDetail:
    """A durable object with its state and its newest calls."""

    summary: DurableObject
    state: tuple[Event, ...]
    calls: tuple[Workflow, ...]
    capped: tuple[str, ...]  # "state" and "calls", if there are more


def objects_in(rows: Iterable[ExportedRow]) -> list[ObjectKey]:
    """Return each durable object that these rows of workflows or of state belong to, once."""
    keys = (
        ObjectKey(row.get("application_name"), row["object_name"], row["object_id"])
        for row in rows
        if row.get("object_name") is not None and row.get("object_id") is not None
    )
    return list(dict.fromkeys(keys))
