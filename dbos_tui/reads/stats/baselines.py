"""The two comparisons that follow a deploy, each as a filter and its baseline."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from dbos_tui.db.queries.applications.versions import read_versions
from dbos_tui.model.errors import Unsupported
from dbos_tui.model.filters import TIME_KEYS, Filter, Term
from dbos_tui.model.periods import filter_of, period_of, term_of, time_term
from dbos_tui.model.resources import Version
from dbos_tui.model.times import DAY
from dbos_tui.model.words import listed, short_version
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.stats.read import with_period


class FilterPair(NamedTuple):
    """A filter, the baseline filter to compare it with, and a label for the pair."""

    these: Filter
    against: Filter | None = None
    label: str = ""


Baseline = Callable[[Inspector, Filter], FilterPair]


def with_previous_period(inspector: Inspector, query: Filter) -> FilterPair:
    """Pair a filter with the same filter over the equally long period just before its own."""
    now = inspector.now()
    since, until, by_end = period_of(with_period(query, now), now)
    if since is None:
        raise Unsupported("this filter has no period to compare; add since:")
    prefix = "ended-" if by_end else ""
    before = [
        time_term(f"{prefix}since", since - ((until or now) - since)),
        time_term(f"{prefix}until", since),
    ]
    return FilterPair(query, filter_of([*_without(query, *TIME_KEYS), *before]), "against the period before")


def with_previous_version(inspector: Inspector, query: Filter) -> FilterPair:
    """Pair a filter on each application's latest version with one on the previous version around the
    deploy.
    """
    inspector.db.schema.require("application_versions")
    by_app: dict[str | None, list[Version]] = defaultdict(list)
    for version in read_versions(inspector.db, inspector.scope):
        by_app[version.app].append(version)
    pairs = [versions[:2] for versions in by_app.values() if len(versions) > 1]
    if not pairs:
        raise Unsupported("no application has an earlier version to compare with")
    now = inspector.now()
    since, until, _ = period_of(with_period(query, now), now)
    length = DAY if since is None else (until or now) - since
    deploys = [latest.timestamp for latest, _ in pairs]
    around = [time_term("since", min(deploys) - length), time_term("until", max(deploys) + length)]
    latest, previous = ([pair[place].name for pair in pairs] for place in (0, 1))
    short_latest, short_previous = (list(map(short_version, names)) for names in (latest, previous))
    return FilterPair(
        filter_of([*_without(query, "version"), term_of("version", *latest)]),
        filter_of([*_without(query, "version", *TIME_KEYS), term_of("version", *previous), *around]),
        f"{listed(short_latest, 1)} against {listed(short_previous, 1)}",
    )


def _without(query: Filter, *keys: str) -> list[Term]:
    return [term for term in query.terms if term.key not in keys]
