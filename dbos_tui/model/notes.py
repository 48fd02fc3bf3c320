"""What an answer says about itself, so that a partial one never passes for the whole truth."""

from dataclasses import dataclass
from enum import StrEnum

from dbos_tui.model.words import count_of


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


@dataclass
class Unsearched:
    """What a search inside payloads has had to pass over so far."""

    too_large: int = 0  # workflows
    undecoded: int = 0  # payloads

    @property
    def notes(self) -> list[Note]:
        notes = []
        if self.too_large:
            left_out = count_of(self.too_large, "workflow")
            notes.append(capped(f"left out {left_out} with payloads too large to search"))
        if self.undecoded:
            unread = count_of(self.undecoded, "payload")
            notes.append(unavailable(f"{unread} could not be decoded, so only the stored text was searched"))
        return notes
