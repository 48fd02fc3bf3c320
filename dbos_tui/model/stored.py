"""A payload as the database holds it."""

from dataclasses import dataclass
from enum import Enum

# Larger payloads arrive as a preview, and whole only on request.
WHOLE_PAYLOAD_BYTES = 1_000_000
PREVIEW_CHARS = 4_000

STREAM_END = "__DBOS_STREAM_CLOSED__"


class Slot(Enum):
    """What a payload was stored as, such as an input or an event. That decides how the SDK wrapped it."""

    INPUT = "input"
    OUTPUT = "output"
    ERROR = "error"
    EVENT = "event"
    MESSAGE = "message"
    STREAM = "stream"
    CONTEXT = "context"
    STATE = "state"


@dataclass(frozen=True, slots=True)
class Cell:
    """The address of a payload, for reading the rest of it later."""

    table: str
    column: str
    key: tuple[tuple[str, str | int], ...]


@dataclass(frozen=True, slots=True)
class Stored:
    """An undecoded payload: its text, its serialization tag and where it was stored."""

    text: str
    tag: str | None
    slot: Slot
    size: int  # of the whole payload, in bytes
    whole: bool = True  # False when `text` is only the beginning
    cell: Cell | None = None

    @classmethod
    def of(cls, text: str, tag: str | None, slot: Slot) -> "Stored":
        """Return a complete payload for this text, with its size computed."""
        return cls(text, tag, slot, len(text.encode(errors="replace")))
