"""The period that a filter covers, and filters made from other filters."""

from collections.abc import Iterable
from typing import NamedTuple

from dbos_tui.model.filters import TIME_KEYS, WORD, Filter, Pattern, Term, instant_of, quote
from dbos_tui.model.times import iso


class Period(NamedTuple):
    """The time range that a filter covers. None is an open end."""

    since: int | None
    until: int | None
    by_end: bool  # it is about when workflows ended, not when they were created


def period_of(query: Filter, now: int) -> Period:
    """Return the time range that a filter's time terms select."""
    terms = [term for term in query.terms if term.key in TIME_KEYS]
    created = [term for term in terms if not term.key.startswith("ended-")]
    by_end = bool(terms) and not any(map(_is_start, created)) and len(created) < len(terms)
    starts, ends = list[int](), list[int]()
    for term in terms if by_end else created:
        edge = (min if term.key.endswith("since") else max)(instant_of(value, now) for value in term.values)
        (starts if _is_start(term) else ends).append(edge)
    return Period(max(starts, default=None), min(ends, default=None), by_end)


def _is_start(term: Term) -> bool:
    return term.key.endswith("since") != term.negated


def term_of(key: str, *values: str, negated: bool = False) -> Term:
    """Return a filter term that matches any of these literal values."""
    return Term(key, tuple(Pattern((value,)) for value in values), negated)


def time_term(key: str, time: int) -> Term:
    """Return a filter term such as `since:TIME` for a time in epoch milliseconds."""
    return term_of(key, iso(time) or "")


def terms_with(query: Filter, keys: Iterable[str]) -> list[Term]:
    """Return the filter's terms that have one of these keys."""
    return [term for term in query.terms if term.key in keys]


def filter_of(terms: Iterable[Term]) -> Filter:
    """Build a filter from terms, with text that parses back to the same terms."""
    kept = tuple(terms)
    return Filter(" ".join(map(_term_text, kept)), kept)


def _term_text(term: Term) -> str:
    def value(pattern: Pattern) -> str:
        if term.key in ("status", "took", *TIME_KEYS) and " " not in pattern.text:
            return pattern.text.lower() if term.key == "status" else pattern.text
        if pattern.is_exact and not (term.key == WORD and "=" in pattern.text):
            return quote(pattern.text)
        return '"' + "*".join(quote(f" {piece}")[2:-1] for piece in pattern.pieces) + '"'

    return "-" * term.negated + (f"{term.key}:" if term.key else "") + ",".join(map(value, term.values))
