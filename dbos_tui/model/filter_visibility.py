"""Keeps a filter from revealing, by what it matches, the values that an answer may not show."""

from dataclasses import replace

from dbos_tui.model.errors import Refused
from dbos_tui.model.filters import PAYLOAD_KEYS, Filter
from dbos_tui.model.payload_visibility import Disclosure


def limited_to(disclosure: Disclosure, query: Filter) -> Filter:
    """Return the filter as it may run at this level of disclosure, or raise Refused.

    Where values are hidden, terms on errors see only their types and masked messages.
    """
    if not disclosure.hides_values:
        return query
    for term in query.terms:
        if disclosure is Disclosure.NOTHING and (term.compares_values or term.key in PAYLOAD_KEYS):
            raise Refused("this filter looks inside payloads, which --no-payloads keeps out of sight")
        if term.compares_values:
            raise Refused(
                f"'{term.key}:' would reveal stored values; it needs a server started with `mcp --payloads`"
            )
    terms = (replace(term, masks_errors=term.key in ("error", "step-error")) for term in query.terms)
    return replace(query, terms=tuple(terms))
