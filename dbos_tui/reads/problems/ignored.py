"""Finds the failures that the user has said are expected."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from dbos_tui.db.queries.workflows.listing import Listing
from dbos_tui.model.errors import UsageError
from dbos_tui.model.filters import TIME_KEYS, Filter, parse_filter
from dbos_tui.reads.declaration import ReadParam
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.workflows.listing import filter_by_payload

IGNORE = ReadParam(
    "ignore",
    "leave out the failures that match, as expected; may be repeated",
    Filter,
    "FILTER",
    for_agents=False,
    repeats=True,
)
MOST_REMEMBERED = 20_000


def ignore_filters(inspector: Inspector, given: Sequence[Filter]) -> tuple[Filter, ...]:
    """Return the configured filters and the given ones. Refuse an empty one, which would hide everything."""
    filters = (*map(parse_filter, inspector.preferences.ignore), *given)
    if not all(each.terms for each in filters):
        raise UsageError("an empty filter would ignore every failure; name some, such as group:3f9a01bc")
    return filters


class IgnoredFailures:
    """Tests failed workflows against the filters to ignore, and remembers the results."""

    def __init__(self, filters: Sequence[Filter] = ()) -> None:
        # An error that cannot be decoded is not known to be an expected one.
        self._filters = [replace(each, excludes_undecodable=True) for each in filters]
        self._depends_on_time = any(term.key in TIME_KEYS for each in filters for term in each.terms)
        self._known: dict[tuple[str, int], bool] = {}  # by ID and time of failure

    def among(self, inspector: Inspector, failed_at: Mapping[str, int]) -> set[str]:
        """Return the IDs to ignore, of workflows that are given with the time at which each failed."""
        if not self._filters:
            return set()
        if self._depends_on_time or len(self._known) > MOST_REMEMBERED:
            self._known = {}
        known = self._known
        new = [each for each, time in failed_at.items() if (each, time) not in known]

        def matching(query: Filter) -> list[str]:
            rows = Listing(inspector.db, query, inspector.scope).still_matching(new).values()
            return [row.id for row in filter_by_payload(inspector, rows, query)]

        matched = {each for ids in inspector.db.each(matching, self._filters) for each in ids}
        known |= {(each, failed_at[each]): each in matched for each in new}
        return {each for each, time in failed_at.items() if known[each, time]}
