"""Hints for filters that are valid but probably mistaken."""

import re
import shlex
from collections.abc import Iterator, Sequence

from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.model.filters import KEYS, TIME_KEYS, WORD, Filter, as_value_search
from dbos_tui.model.notes import Note, inferred
from dbos_tui.model.words import did_you_mean, short_version
from dbos_tui.reads.inspector import Inspector

_EITHER = "for either value, write status:error,pending"
_BOTH = "a space between terms already means both"
_OPERATORS = {
    **dict.fromkeys(("or", "|", "||"), _EITHER),
    **dict.fromkeys(("and", "&", "&&"), _BOTH),
    **dict.fromkeys(("not", "!"), "to leave some out, write -status:success"),
}


def notes_on_units(query: Filter) -> list[Note]:
    """Return a note for each time written with a capital M, which means minutes here and not months."""
    return [
        inferred(f"M in {term.key}:{value.text} means minutes; for a month, write 30d")
        for term in query.terms
        if term.key in TIME_KEYS
        for value in term.values
        if re.fullmatch(r"[0-9.]+M", value.text)
    ]


def why_nothing_matches(inspector: Inspector, query: Filter) -> list[Note]:
    """Return hints for a filter that matched nothing: words such as OR, and unregistered versions."""
    return list(map(inferred, dict.fromkeys((*_operators(query), *_unknown_versions(inspector, query)))))


def how_to_search_values(inspector: Inspector, query: Filter) -> str:
    """Return a hint to append to a "no match" message: how to search stored values for the filter's word.

    It is empty if values are hidden, or the filter does not have exactly one bare word.
    """
    search = None if inspector.hides_values else as_value_search(query)
    return (
        f"; a word matches only IDs and names, so to search stored values write {shlex.quote(search.text)}"
        if search
        else ""
    )


def filter_among_ids(inspector: Inspector, ids: Sequence[str]) -> list[Note]:
    """Return a hint to use --filter if an ID looks like a filter term and no workflow has that ID."""
    terms = [each for each in ids if ":" in each and each.removeprefix("-").partition(":")[0].lower() in KEYS]
    if not terms or workflows_by_id(inspector.db, terms[:1]):
        return []
    return [inferred(f"this takes IDs; for all that a filter matches, write {_as_option(' '.join(ids))}")]


def _as_option(text: str) -> str:
    return f"--filter{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"


def _operators(query: Filter) -> Iterator[str]:
    for term in query.terms if len(query.terms) > 1 else ():
        word = term.values[0].text
        if term.key == WORD and (advice := _OPERATORS.get(word.lower())):
            yield f"'{word}' is not an operator, and was searched for as a word; {advice}"


def _unknown_versions(inspector: Inspector, query: Filter) -> Iterator[str]:
    from dbos_tui.db.queries.applications.versions import (
        read_versions,  # a listing with rows starts sooner without it
    )

    terms = (term for term in query.terms if term.key == "version" and not term.negated)
    named = [value.text for term in terms for value in term.values if value.is_exact and value.text]
    known = {each.name for each in read_versions(inspector.db, inspector.scope)} if named else set()
    whose = f" for {inspector.scope.label}" if inspector.scope.apps else ""
    if known and (unknown := next((name for name in named if name not in known), None)):
        whole = next((name for name in known if short_version(name) == unknown), unknown)
        hint = did_you_mean(whole, known, 0.5, "`app versions` lists them")
        yield f"version '{unknown}' is not registered{whose}{hint}"
