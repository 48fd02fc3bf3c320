"""Separates an error message's wording from its IDs, numbers and times, so that messages can be grouped."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dbos_tui.diagnosis.errors.quoting import MESSAGE_CHARS
from dbos_tui.payloads.secrets import MASK

# Cut by words, since IDs of different lengths would move a cut by characters.
MESSAGE_WORDS = 500
WORD_CHARS = 200
# Of a longer message both ends are shown, since a wrapped error has its cause last.
FIRST_WORDS_SHOWN, LAST_WORDS_SHOWN = 40, 20
SHOWN_CHARS = 4_000

_DAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6}"
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?: ?[AP]M)?(?:Z|[+-]\d\d:?\d\d)?"
_DATE = rf"\d{{4}}-\d\d-\d\d|(?:{_DAY},? )?(?:\d{{1,2}} {_MONTH}|{_MONTH} {{1,2}}\d{{1,2}})(?:,? \d{{4}})?"
_TOKEN = re.compile(
    rf"(?P<time>(?:(?:{_DATE})(?:[T ]{_CLOCK})?|{_CLOCK})(?![\w-]|[.:]\d))"
    rf"|{MASK}"
    r"|(?:(?<![\w)])-(?=\d))?\w+(?:(?:[-.@+]|(?<=\d),(?=\d{3}\b))\w+)*"
)
_DIGIT_OR_AT = re.compile(r"[\d@]")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:, ?-?\d+(?:\.\d+)?)*[a-z]{0,2}")
# Random IDs that happen to have no digit: all hexadecimal, or mixed case after a prefix.
_LETTERS_ONLY_ID = re.compile(r"(?:[a-z]+[-_])?[a-f]{6,}|[a-z]{1,8}_(?=[a-z]*[A-Z])[A-Za-z]{10,}")


class MessagePattern(NamedTuple):
    """A message split into its fixed wording and the values that vary."""

    wording: tuple[str, ...]  # with one of `values` between each two
    values: tuple[str, ...]


def message_pattern(message: str, workflow_id: str = "") -> MessagePattern:
    """Split a message into its fixed wording and its IDs, numbers and times."""
    text = " ".join(message[:MESSAGE_CHARS].split())
    wording: list[str] = []
    values: list[str] = []
    start = 0
    for count, (begin, end) in enumerate(_words(text, workflow_id)):
        if count == MESSAGE_WORDS:
            text = text[:begin].rstrip() + "…"
            break
        word, between = text[begin:end], text[start:begin]
        if word in (workflow_id, MASK) or _DIGIT_OR_AT.search(word) or _LETTERS_ONLY_ID.fullmatch(word):
            # A list is one value, however long it is.
            if values and between in (",", ", ") and _placeholder({values[-1]}) == _placeholder({word}):
                word = values.pop() + between + word
            else:
                wording.append(between)
            values.append(word[:WORD_CHARS])
            start = end
    return MessagePattern((*wording, text[start:]), tuple(values))


def _words(text: str, workflow_id: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each word. The workflow's own ID is one word, whatever is in it."""
    end = 0
    while token := _TOKEN.search(text, end):
        begin, end = token.span()
        after = begin + len(workflow_id)
        if after > end and text.startswith(workflow_id, begin) and not text[after : after + 1].isalnum():
            end = after
        yield begin, end


def common_message(messages: Sequence[MessagePattern]) -> str:
    """Return one message for several of the same wording, with placeholders where their values differ.

    A value that is the same in all of them, such as a 503, stays.
    """
    wording = messages[0].wording
    pieces = [wording[0]]
    for index, after in enumerate(wording[1:]):
        values = {message.values[index] for message in messages}
        pieces += [_placeholder(values) if len(values) > 1 else values.pop(), after]
    return _shortened("".join(pieces))


def _shortened(message: str) -> str:
    words = message.split(" ")
    if len(words) > FIRST_WORDS_SHOWN + LAST_WORDS_SHOWN:
        words[FIRST_WORDS_SHOWN:-LAST_WORDS_SHOWN] = ["…"]
    return " ".join(words)[:SHOWN_CHARS]


def _placeholder(values: set[str]) -> str:
    """Return `<n>`, `<time>` or `<id>`, whichever describes all these values."""
    if all(_NUMBER.fullmatch(value) for value in values):
        return "<n>"
    return (
        "<time>" if all((found := _TOKEN.fullmatch(value)) and found["time"] for value in values) else "<id>"
    )
