"""`app list`: the applications that share a database, with their languages, versions and counts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from dbos_tui import payloads
from dbos_tui.db.queries.applications.listing import BUCKETS, owners_by_slice, survey_applications
from dbos_tui.db.queries.payloads import read_payloads
from dbos_tui.model import status
from dbos_tui.model.notes import capped, unavailable
from dbos_tui.model.resources import Application, latest_version
from dbos_tui.model.scope import Scope
from dbos_tui.model.stored import Slot
from dbos_tui.model.times import span
from dbos_tui.model.workflow import LanguageSample
from dbos_tui.present.applications import APPLICATION_COLUMNS, application_json
from dbos_tui.reads.declaration import Answer, Read, ReadParam, TableOutput
from dbos_tui.reads.inspector import Inspector


def applications(inspector: Inspector, met: Iterable[LanguageSample] = ()) -> list[Application]:
    """Return all applications whatever the scope, and last an entry for workflows that have none.

    `met` takes the samples from `scan_for_applications`, to include the applications that it found.
    """
    census = survey_applications(inspector.db)
    samples = list({(sample.app, sample.tag): sample for sample in (*met, *census.samples)}.values())
    languages = _languages(inspector, samples)
    tallies = defaultdict(list)
    for tally in census.tallies:
        tallies[tally["app"]].append(tally)
    versions = defaultdict(list)
    for version in census.versions:
        versions[version.app].append(version)
    found = []
    for name in sorted(census.names | {s.app for s in samples}, key=lambda name: (name is None, name)):
        activity, ended = [0] * BUCKETS, Counter[str]()
        for tally in tallies[name]:
            activity[min(tally["bucket"], BUCKETS - 1)] += tally["total"]
            ended[tally["status"]] += tally["total"]
        latest = latest_version([*versions[name], *versions[None][:1]], Scope.only(name))
        found.append(
            Application(
                name=name,
                languages=tuple(sorted(languages[name])),
                versions=tuple(versions[name]),
                latest=latest.name if latest else None,
                in_flight=census.in_flight[name],
                in_flight_capped=census.in_flight_capped,
                succeeded=ended[status.SUCCESS],
                failed=sum(ended[each] for each in status.FAILED),
                activity=tuple(activity),
                window_since=census.window_since,
            )
        )
    return found


def scan_for_applications(inspector: Inspector) -> Iterator[tuple[list[LanguageSample], int | None]]:
    """Scan all workflows for application names, newest first, one bounded query at a time.

    For each query, yield sample workflows to pass to `applications`, and the time searched back to, which
    is None for the last.
    """
    return owners_by_slice(inspector.db)


def _languages(inspector: Inspector, samples: list[LanguageSample]) -> dict[str | None, set[str]]:
    untagged = read_payloads(inspector.db, [s.workflow_id for s in samples if not s.tag], [Slot.INPUT], 2_000)
    languages = defaultdict(set)
    for sample in samples:
        stored = untagged[sample.workflow_id].input if sample.workflow_id in untagged else None
        if language := payloads.language_of(sample.tag, stored.text if stored else ""):
            languages[sample.app].add(language)
    return languages


def _in_scope(
    inspector: Inspector, scan: bool = False, met: Iterable[LanguageSample] = ()
) -> Answer[Application]:
    if scan:
        met = [sample for samples, _ in scan_for_applications(inspector) for sample in samples]
    found = [app for app in applications(inspector, met) if inspector.scope.includes(app.name)]
    schema, notes = inspector.db.schema, []
    if denied := sorted(schema.denied & {"application_versions", "queues", "workflow_schedules"}):
        notes.append(unavailable(f"{schema.lacks(denied[0])}, so applications or versions may be missing"))
    if found:
        window = span(inspector.now() - found[0].window_since)
        notes.append(capped(f"successes, failures and activity cover the last {window}", footnote=True))
    return Answer(found, notes, "no application has used this database yet")


APPLICATIONS = Read(
    ("app", "list"),
    "list applications",
    _in_scope,
    TableOutput(APPLICATION_COLUMNS, application_json),
    (ReadParam("scan", "read every workflow, to find long idle applications", bool, for_agents=False),),
    lists=True,
)
