"""Applications, pieced together from the census."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from dbos_tui import payloads
from dbos_tui.db.queries.applications import BUCKETS, owners_by_slice, read_census
from dbos_tui.db.queries.payloads import read_payloads
from dbos_tui.db.queries.versions import read_versions
from dbos_tui.model import status
from dbos_tui.model.resources import Application, Sample, Version, latest_version, marked_latest
from dbos_tui.model.scope import Scope
from dbos_tui.model.stored import Slot
from dbos_tui.reads.session import Inspector


def applications(inspector: Inspector, met: Iterable[Sample] = ()) -> list[Application]:
    """All of them, whatever the scope, with the unclaimed rows last. `met` adds owners seen elsewhere."""
    census = read_census(inspector.db)
    samples = list({(sample.app, sample.tag): sample for sample in (*met, *census.samples)}.values())
    languages = _languages(inspector, samples)
    tallies = defaultdict(list)
    for tally in census.tallies:
        tallies[tally.app].append(tally)
    found = []
    for name in sorted(census.names | {s.app for s in samples}, key=lambda name: (name is None, name)):
        activity = [0] * BUCKETS
        for tally in tallies[name]:
            activity[tally.bucket] += tally.total
        latest = latest_version(census.versions, Scope.only(name))
        found.append(
            Application(
                name=name,
                languages=tuple(sorted(languages[name])),
                versions=tuple(version for version in census.versions if version.app == name),
                latest=latest.name if latest else None,
                in_flight=census.in_flight.get(name, 0),
                in_flight_capped=census.in_flight_capped,
                succeeded=sum(t.total for t in tallies[name] if t.status == status.SUCCESS),
                failed=sum(t.total for t in tallies[name] if t.status in status.FAILED),
                activity=tuple(activity),
                window_since=census.window_since,
            )
        )
    return found


def why_applications_are_partial(inspector: Inspector) -> str | None:
    schema = inspector.db.schema
    denied = sorted(schema.denied & {"application_versions", "queues", "workflow_schedules"})
    return f"{schema.lacks(denied[0])}, so applications or versions may be missing" if denied else None


def scan_for_applications(inspector: Inspector) -> Iterator[tuple[list[Sample], int | None]]:
    """The owners of all rows, for `applications`, with the time searched back to (None at the end)."""
    return owners_by_slice(inspector.db)


def versions(inspector: Inspector) -> list[tuple[Version, bool]]:
    """Those in scope, newest first, each with whether it is some application's latest."""
    inspector.db.schema.require("application_versions")
    return marked_latest(read_versions(inspector.db, inspector.scope), inspector.scope)


def _languages(inspector: Inspector, samples: list[Sample]) -> dict[str | None, set[str]]:
    untagged = read_payloads(inspector.db, [s.workflow_id for s in samples if not s.tag], [Slot.INPUT], 2_000)
    languages = defaultdict(set)
    for sample in samples:
        stored = untagged[sample.workflow_id].input if sample.workflow_id in untagged else None
        if language := payloads.language_of(sample.tag, stored.text if stored else ""):
            languages[sample.app].add(language)
    return languages
