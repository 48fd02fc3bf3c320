"""Notes on the limits of an answer, so that a partial one is never taken for a complete one."""

from dataclasses import dataclass, field
from enum import StrEnum

from dbos_tui.model.words import count_of


class NoteKind(StrEnum):
    CAPPED = "capped"  # it stops at a number of rows, or covers a window of time
    SAMPLED = "sampled"
    UNAVAILABLE = "unavailable"  # a part cannot be read or done here
    INFERRED = "inferred"


@dataclass(frozen=True, slots=True)
class Note:
    """A sentence that says how an answer is capped, sampled, unavailable or inferred."""

    kind: NoteKind
    text: str
    footnote: bool = False  # routine: it goes under a table, but is left out beside JSON


def capped(text: str, *, footnote: bool = False) -> Note:
    """Return a note that an answer stops at a limit."""
    return Note(NoteKind.CAPPED, text, footnote)


def sampled(text: str) -> Note:
    """Return a note that an answer comes from a sample."""
    return Note(NoteKind.SAMPLED, text)


def unavailable(text: str) -> Note:
    """Return a note that a part of an answer could not be read."""
    return Note(NoteKind.UNAVAILABLE, text)


def inferred(text: str) -> Note:
    """Return a note that a part of an answer is an inference."""
    return Note(NoteKind.INFERRED, text)


@dataclass
class Unsearched:
    """Running counts of what a payload search has skipped or could not decode."""

    too_large: int = 0  # workflows
    undecoded: int = 0  # payloads
    denied: set[str] = field(default_factory=set)  # why whole tables could not be read

    @property
    def notes(self) -> list[Note]:
        notes = []
        if self.too_large:
            left_out = count_of(self.too_large, "workflow")
            notes.append(capped(f"left out {left_out} with payloads too large to search"))
        if self.undecoded:
            unread = count_of(self.undecoded, "payload")
            notes.append(unavailable(f"{unread} could not be decoded, so only the stored text was searched"))
        notes += (unavailable(f"not everything was searched: {reason}") for reason in sorted(self.denied))
        return notes
