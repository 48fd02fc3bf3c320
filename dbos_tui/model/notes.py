"""What an answer says about itself, so that a partial one never passes for the whole truth."""

from dataclasses import dataclass
from enum import StrEnum


class NoteKind(StrEnum):
    CAPPED = "capped"  # it stops at a number of rows, or covers a window of time
    SAMPLED = "sampled"
    UNAVAILABLE = "unavailable"  # a part cannot be read or done here
    INFERRED = "inferred"


@dataclass(frozen=True, slots=True)
class Note:
    kind: NoteKind
    text: str
    footnote: bool = False  # routine: it goes under a table, but does not trouble a script's stderr


def capped(text: str, *, footnote: bool = False) -> Note:
    return Note(NoteKind.CAPPED, text, footnote)


def sampled(text: str) -> Note:
    return Note(NoteKind.SAMPLED, text)


def unavailable(text: str) -> Note:
    return Note(NoteKind.UNAVAILABLE, text)


def inferred(text: str) -> Note:
    return Note(NoteKind.INFERRED, text)
