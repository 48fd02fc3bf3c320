"""The filter language: `status:error,cancelled name:check* -queue:payments since:2h`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from dbos_tui.model import status
from dbos_tui.model.errors import UsageError
from dbos_tui.model.times import parse_instant, parse_span
from dbos_tui.model.words import nearest

MAX_FILTER_CHARS = 32_000
MAX_FILTER_VALUES = 400

WORD = ""  # the key of a bare word
KEYS = {
    "status": "error, pending, success…",
    "name": "the workflow's name",
    "since": "created after: 90m, 2d, 2026-01-31",
    "until": "created before",
    "is": "root, active, failed or waiting",
    "value": "any stored value: an order number, an email",
    "error": "text inside the error",
    "group": "a failure group, as `failures` names it",
    "input": "text inside the input",
    "output": "text inside the output",
    "took": "how long it ran: >2s, <500ms",
    "step": "ran a step: charge, or create_order=24",
    "step-error": "text inside a step's error, even a caught one",
    "queue": "its queue",
    "id": "its ID",
    "app": "its application",
    "version": "its application version",
    "schedule": "runs of a schedule",
    "parent": "children of a workflow",
    "forked-from": "forks of a workflow",
    "executor": "its executor",
    "user": "its authenticated user",
    "dedup": "its deduplication ID",
    "attr": "an attribute: tenant=acme",
    "arg": "a value in the input: currency=JPY",
    "event": "set an event: receipt, or order_id=24",
    "object": "calls of a durable object: cart or cart/42",
    "partition": "its queue partition key",
    "ended-since": "ended after: 90m, 2d, 2026-01-31",
    "ended-until": "ended before",
}
KINDS = ("root", "active", "failed", "waiting")
TIME_KEYS = ("since", "until", "ended-since", "ended-until")
STATUS_WORDS = {name.lower(): name for name in status.KNOWN}
PAYLOAD_KEYS = ("error", "input", "output", "arg", "step-error", "group", "value")
NAMED_VALUE_KEYS = ("step", "event")  # these take NAME or NAME=VALUE
VALUE_KEYS = ("value", *NAMED_VALUE_KEYS)  # these say where they found a value
GROUP_DIGITS = 8
_KEYS_NO_ID_STARTS_WITH = ("status", "is", "id", "took", *TIME_KEYS)
# The screen abbreviates the longest status, and people type what they see.
_STATUS_ALIASES = {"canceled": status.CANCELLED, "exceeded": status.OUT_OF_ATTEMPTS}

_KEY = re.compile(r"([A-Za-z][A-Za-z_-]*):")
_KEY_AND_EQUALS = re.compile(r"([A-Za-z-]+)=")
_PIECE = re.compile(r"""(?P<quoted>"(?:\\.|[^"\\])*"|'[^']*'|“[^”]*”)|(?P<plain>[^\s,]*)""", re.DOTALL)
_SAVED = re.compile(
    r"""(?<![^\s:,=-])(?:"(?:\\.|[^"\\])*"?|'[^']*'?|“[^”]*”?)|(?<!\S)-?@(?P<name>\S+)""", re.DOTALL
)
_NAME_BEFORE_QUOTE = re.compile(r"""[^\s,="']+=(?=["'“])""")
_BOUND = re.compile(r"([<>]=?)(?:([0-9]{1,12})ms|(.*))", re.DOTALL)
_ESCAPE = re.compile(r'\\(["\\*])|(\*)|([^\\*]+|\\)')


class FilterError(UsageError):
    """A filter cannot be parsed. `place` is the index of the offending character."""

    def __init__(self, problem: str, place: int) -> None:
        super().__init__(f"filter, column {place + 1}: {problem}")
        self.place = place


@dataclass(frozen=True, slots=True)
class Pattern:
    """A filter value, as the literal pieces between its `*` wildcards."""

    pieces: tuple[str, ...]

    @property
    def text(self) -> str:
        return "*".join(self.pieces)

    @property
    def is_exact(self) -> bool:
        return len(self.pieces) == 1

    @property
    def name_and_value(self) -> "tuple[Pattern, Pattern | None]":
        """Return the parts before and after the first `=`, or this pattern and None if it has none."""
        for place, piece in enumerate(self.pieces):
            name, found, value = piece.partition("=")
            if found:
                return Pattern((*self.pieces[:place], name)), Pattern((value, *self.pieces[place + 1 :]))
        return self, None


@dataclass(frozen=True, slots=True)
class Term:
    """One condition of a filter, such as `status:error,cancelled`."""

    key: str
    values: tuple[Pattern, ...]  # the term matches if any of them does
    negated: bool = False
    masks_errors: bool = False  # it is tested only against errors' types and masked messages

    @property
    def compares_values(self) -> bool:
        """Return whether the term tests stored values other than errors, so that a match reveals one."""
        if self.key in (*NAMED_VALUE_KEYS, "attr"):
            return any("=" in value.text for value in self.values)
        return self.key in ("value", "input", "output", "arg")

    @property
    def needs_decoding(self) -> bool:
        """Return whether testing the term needs decoded payloads, so that SQL alone cannot do it.

        That includes `is:waiting`, since the end of a wait is stored as a payload.
        """
        if self.key in NAMED_VALUE_KEYS:
            return self.compares_values
        return self.key in PAYLOAD_KEYS or (self.key == "is" and Pattern(("waiting",)) in self.values)


@dataclass(frozen=True, slots=True)
class Filter:
    """A parsed filter, with the text that it came from."""

    text: str = ""
    terms: tuple[Term, ...] = ()  # a workflow must match all of them
    excludes_undecodable: bool = False  # for an action: a payload that cannot be decoded fails a negated term

    @property
    def searches_payloads(self) -> bool:
        return any(term.needs_decoding for term in self.terms)

    @property
    def finds_values(self) -> bool:
        """Return whether the filter searches payloads for a value, so that matches say where it was found."""
        return any(term.key in VALUE_KEYS and term.needs_decoding and not term.negated for term in self.terms)

    @property
    def whole_ids(self) -> tuple[str, ...]:
        """Return the texts in the filter that could be a pasted workflow ID: bare words, or `user:42`."""
        if len(self.terms) == 1 and self.terms[0].key not in (WORD, *_KEYS_NO_ID_STARTS_WITH):
            return () if self.terms[0].negated else (self.text,)
        if not self.terms or any(term.key != WORD for term in self.terms):
            return ()
        only = self.terms[0].values if len(self.terms) == 1 and not self.terms[0].negated else ()
        return tuple(dict.fromkeys((self.text, *(value.text for value in only))))


def parse_filter(text: str, saved: Mapping[str, str] | None = None) -> Filter:
    """Parse filter text, expanding each `@name` found in `saved`. Raise FilterError if it is invalid."""
    if saved and len(text) <= MAX_FILTER_CHARS:
        text = _expand_saved_filters(text, saved)
    if len(text) > MAX_FILTER_CHARS:
        raise _too_long()
    if unusable := re.search("[\0\ud800-\udfff]", text):
        raise FilterError("this character cannot be searched for", unusable.start())
    terms = tuple(term for _, term in _placed_terms(text))
    if sum(len(term.values) for term in terms) > MAX_FILTER_VALUES:
        raise FilterError(f"a filter holds at most {MAX_FILTER_VALUES} values", 0)
    return Filter(text.strip(), terms)


def filter_for_id(workflow_id: str) -> Filter:
    """Return a filter that matches exactly this workflow ID, and whose text is the bare ID."""
    return Filter(workflow_id, (Term("id", (Pattern((workflow_id,)),)),))


def as_value_search(query: Filter) -> Filter | None:
    """Return the filter with its only bare word turned into a `value:` term, or None if it has none."""
    words = [term for term in query.terms if term.key == WORD]
    if len(words) != 1 or words[0].negated:
        return None
    start = next(place for place, term in _placed_terms(query.text) if term.key == WORD)
    terms = tuple(replace(term, key="value") if term.key == WORD else term for term in query.terms)
    return replace(query, text=f"{query.text[:start]}value:{query.text[start:]}", terms=terms)


def quote(value: str) -> str:
    """Return `value` quoted and escaped as needed for a filter to match it literally."""
    if re.fullmatch(r"\w[\w.@/+=-]*", value):
        return value
    return '"' + re.sub(r'(["\\*])', r"\\\1", value) + '"'


def instant_of(value: Pattern, now: int) -> int:
    """Return the time that a `since` or `until` value names, in epoch milliseconds."""
    age = parse_span(value.text)
    return now - age if age is not None else parse_instant(value.text) or 0


def bound_of(value: Pattern) -> tuple[str, int] | None:
    """Parse a `took` value into its operator and milliseconds. Return None if it is invalid."""
    if not (found := _BOUND.fullmatch(value.text.lower())):
        return None
    length = int(found[2]) if found[2] else parse_span(found[3])
    return None if length is None else (found[1], length)


def _too_long() -> FilterError:
    return FilterError(f"a filter holds at most {MAX_FILTER_CHARS:,} characters", MAX_FILTER_CHARS)


def _expand_saved_filters(text: str, saved: Mapping[str, str]) -> str:
    added = 0

    def expand(found: re.Match[str]) -> str:
        nonlocal added
        name = found["name"]
        if name in saved:
            if found[0][0] == "-":
                raise FilterError("a saved filter cannot be negated", found.start())
            if (added := added + len(saved[name])) > MAX_FILTER_CHARS:
                raise _too_long()
            return saved[name]
        if name and (meant := nearest(name, saved, 0.75)):
            raise FilterError(f"no saved filter is named '{name}'; did you mean '@{meant}'?", found.start())
        return found[0]  # quoted text, or a word to search for

    if (expanded := _SAVED.sub(expand, text)) != text:
        parse_filter(text)  # so that an error gives its column in the text as typed
    return expanded


def _placed_terms(text: str) -> Iterator[tuple[int, Term]]:
    """Yield each term with the index at which it starts."""
    place = 0
    while place < len(text):
        if text[place].isspace():
            place += 1
            continue
        start, negated = place, text[place] == "-"
        place += negated
        key = WORD
        if named := _KEY.match(text, place):
            key, place = _checked_key(named), named.end()
        elif (mistake := _KEY_AND_EQUALS.match(text, place)) and mistake[1].lower() in KEYS:
            raise FilterError(f"write '{mistake[1]}:' with a colon (quote a word with '=')", place)
        values = []
        while True:
            value, end = _parse_value(text, place, key)
            values.append(_checked(key, value, place))
            place = end + 1
            if not text.startswith(",", end):
                break
        yield start, Term(key, tuple(values), negated)


def _checked_key(named: re.Match[str]) -> str:
    key = named[1].lower().replace("_", "-")
    if key not in KEYS:
        raise FilterError(
            f"unknown key '{named[1][:40]}'; did you mean '{nearest(key, KEYS)}'? (quote a word with ':')",
            named.start(),
        )
    return key


def _parse_value(text: str, place: int, key: str) -> tuple[Pattern, int]:
    prefix = _NAME_BEFORE_QUOTE.match(text, place) if key in ("attr", "arg", *NAMED_VALUE_KEYS) else None
    start = prefix.end() if prefix else place
    found = _PIECE.match(text, start)
    assert found  # the unquoted form also matches empty text
    end, body = found.end(), found[0]
    if found["quoted"] is None:
        if not body:
            after = "the comma" if text[place - 1 : place] == "," else f"'{key}:'" if key else "'-'"
            raise FilterError(f"expected a value, with no space, after {after}", place)
        if body[0] in "\"'“":
            raise FilterError("this quote is never closed", start)
        return Pattern(tuple(body.split("*"))), end
    if end < len(text) and not (text[end].isspace() or text[end] == ","):
        raise FilterError("expected a space or a comma after the closing quote", end)
    pieces = prefix[0].split("*") if prefix else [""]
    for escaped, wildcard, literal in _ESCAPE.findall(body[1:-1]):
        if wildcard:
            pieces.append("")
        else:
            pieces[-1] += escaped or literal
    return Pattern(tuple(pieces)), end


def _checked_status(value: Pattern, place: int) -> Pattern:
    word = value.text.lower()
    if named := STATUS_WORDS.get(word) or _STATUS_ALIASES.get(word):
        return Pattern((named,))
    if not value.is_exact:
        return Pattern(tuple(piece.upper() for piece in value.pieces))
    guess = "is:" + word if word in KINDS else nearest(word, STATUS_WORDS)
    raise FilterError(f"unknown status '{value.text}'; did you mean '{guess}'?", place)


def _checked(key: str, value: Pattern, place: int) -> Pattern:
    """Validate a value for its key, and return it in normal form."""
    word = value.text.lower()
    if key == "status":
        return _checked_status(value, place)
    if key == "is":
        if word not in KINDS:
            guess = "status:" + word if word in STATUS_WORDS else f"is:{nearest(word, KINDS)}"
            raise FilterError(f"unknown 'is:{value.text}'; did you mean '{guess}'?", place)
        return Pattern((word,))
    if key == "group":
        if not re.fullmatch(f"[0-9a-f]{{{GROUP_DIGITS}}}", word):
            raise FilterError(f"'{value.text}' is not a group's name; `failures` lists them", place)
        return Pattern((word,))
    if key in TIME_KEYS and parse_span(word) is None and parse_instant(word) is None:
        raise FilterError(f"'{value.text}' is not a time; write 90m, 2d, 2026-01-31 or ISO 8601", place)
    if key == "took" and bound_of(value) is None:
        raise FilterError(
            f"'{value.text}' is not a bound; write '>2s' or '<500ms', in quotes for a shell", place
        )
    if key == "arg" and not value.text.partition("=")[0]:
        raise FilterError("expected arg:name=value", place)
    if key == "attr" and not value.pieces[0].partition("=")[0]:
        raise FilterError("expected attr:name=value", place)
    if key == "attr" and not value.is_exact and "=" not in value.pieces[0]:
        raise FilterError("an attribute's name takes no wildcard; write attr:name=value*", place)
    return value
