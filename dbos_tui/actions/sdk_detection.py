"""Infers which SDKs use a database, from its recent workflows."""

from collections.abc import Iterable, Iterator, Sequence

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.payloads import read_payloads
from dbos_tui.db.queries.schedules.runs import ExampleRun, context_prefixes, recent_example_runs
from dbos_tui.model.stored import Slot
from dbos_tui.model.workflow import Workflow
from dbos_tui.sdk.declaration import Sdk
from dbos_tui.sdk.languages import SDKS, sdk_that_wrote

MOST_INPUTS, OPENING_BYTES = 50, 2_000


def sdks_of(db: Connection, specimens: Sequence[ExampleRun]) -> list[Sdk]:
    """Return the SDKs that wrote these workflows. A portable or custom format identifies none."""
    untagged = [each.workflow_id for each in specimens if not each.tag][:MOST_INPUTS]
    inputs = (each.input for each in read_payloads(db, untagged, [Slot.INPUT], OPENING_BYTES).values())
    found = {sdk_that_wrote(each.tag) for each in specimens}
    found |= {sdk_that_wrote(None, stored.text) for stored in inputs if stored}
    return [sdk for sdk in SDKS if sdk in found]


def sdks_of_closest(db: Connection, evidence: Iterable[Sequence[ExampleRun]]) -> list[Sdk]:
    """Return the SDKs of the first group of workflows that identifies any."""
    return next(filter(None, (sdks_of(db, specimens) for specimens in evidence)), [])


def owned_by(specimens: Iterable[ExampleRun], owner: str | None) -> list[ExampleRun]:
    return [each for each in specimens if each.app == owner]


def sdk_evidence_for(db: Connection, workflow: Workflow) -> Iterator[list[ExampleRun]]:
    """Yield the groups of workflows to infer a workflow's SDK from, closest first.

    They are the workflow itself, its owner's workflows of the same name, and all its owner's.
    """
    yield [ExampleRun(workflow.app, workflow.name, None, workflow.serialization, workflow.id)]
    owned = owned_by(recent_example_runs(db), workflow.app)
    yield [each for each in owned if each.name == workflow.name]
    yield owned


def sdk_of_workflow(db: Connection, workflow: Workflow) -> Sdk | None:
    """Return the SDK that runs this workflow, or None if the evidence shows none or several."""
    sdks = sdks_of_closest(db, sdk_evidence_for(db, workflow))
    return sdks[0] if len(sdks) == 1 else None


def has_owners(db: Connection, sdk: Sdk) -> bool:
    """Return whether the release of this SDK that is in use here has application names."""
    return sdk.owners.in_every_release or _has_begun_to_name_owners(sdk, recent_example_runs(db))


def _has_begun_to_name_owners(sdk: Sdk, specimens: Sequence[ExampleRun]) -> bool:
    """Return whether the SDK's newest workflows have owners. An unclaimed one shows an older release."""
    own = (each for each in specimens if sdk_that_wrote(each.tag) is sdk)
    # An application in another language can claim one of them by dequeueing it, but cannot run it.
    is_owned = [each.app is not None for each in own if each.app is None or each.has_succeeded]
    return any(is_owned) and is_owned == sorted(is_owned, reverse=True)


def sdks_without_owners(db: Connection, specimens: Sequence[ExampleRun]) -> list[Sdk]:
    """Return the SDKs seen here that read the queues, schedules and versions of every application."""
    seen: set[Sdk | None] = {*sdks_of(db, specimens)}
    if db.schema.has("workflow_schedules"):
        seen |= {sdk_that_wrote(None, opening) for opening in context_prefixes(db, None)}
    candidates = (sdk for sdk in SDKS if sdk in seen and not sdk.owners.in_every_release)
    return [sdk for sdk in candidates if not _has_begun_to_name_owners(sdk, specimens)]


def sdks_that_read(db: Connection, specimens: Sequence[ExampleRun], owner: str | None) -> list[Sdk]:
    """Return the SDKs seen in `specimens` that would read a queue or schedule of the application `owner`.

    All of them read one that has no owner.
    """
    readers = sdks_of(db, specimens if owner is None else owned_by(specimens, owner))
    return list(dict.fromkeys([*readers, *sdks_without_owners(db, specimens)]))
