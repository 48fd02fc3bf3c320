"""Creating a schedule, with its context in the format that its owner reads."""

import json
import uuid
from collections.abc import Sequence
from typing import Any
from zoneinfo import ZoneInfo

from dbos_tui import payloads
from dbos_tui.actions.applications.hazards import unknown_application
from dbos_tui.actions.declaration import Action, ActionParam, Plan, Request, Subject
from dbos_tui.actions.draft import Draft, Objection, drafted, option_text
from dbos_tui.actions.schedules.encoding import LANGUAGE, format_of_owner
from dbos_tui.actions.schedules.runs import NEEDS_SCHEDULES
from dbos_tui.actions.sdk_detection import has_owners, owned_by, sdks_of, sdks_that_read
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.applications.versions import read_versions
from dbos_tui.db.queries.queues.by_name import queue_names, queue_row
from dbos_tui.db.queries.queues.listing import queue_from_row
from dbos_tui.db.queries.schedules.runs import ExampleRun, recent_example_runs, schedule_row
from dbos_tui.db.sql import Row
from dbos_tui.db.writes.rows import insert_rows
from dbos_tui.model.errors import UsageError
from dbos_tui.model.hazards import Hazard, HazardKind
from dbos_tui.model.results import Result
from dbos_tui.model.scope import Scope
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.times import full_time
from dbos_tui.model.words import listed
from dbos_tui.payloads.encode import Encoding
from dbos_tui.sdk.cron.expression import Cron
from dbos_tui.sdk.cron.fields import split_zone
from dbos_tui.sdk.cron.zones import load_zone
from dbos_tui.sdk.declaration import Sdk
from dbos_tui.sdk.languages import SDKS

LONGEST_NAME = 500
LONGEST_CONTEXT = 1_000_000

# With seconds, which every SDK takes and some need.
_COMMON_CRONS = ("0 */5 * * * *", "0 0 * * * *", "0 0 3 * * *", "0 0 9 * * 1")

# The options that an older schema has no column for.
_COLUMNS = {
    "timezone": "cron_timezone",
    "queue": "queue_name",
    "partition-key": "queue_partition_key",
    "automatic-backfill": "automatic_backfill",
    "owner": "application_name",
}


def _why_taken(db: Connection, name: str) -> str | None:
    """Return a message saying which schedule has this name, or None if the name is free."""
    if (holder := schedule_row(db, name)) is None:
        return None
    owner = holder.get("application_name")
    whose = f"a schedule of application {owner}" if owner else "an unclaimed schedule"
    return f"the name is taken by {whose}, which runs {holder['workflow_name']}"


def _suggest(db: Connection, scope: Scope, draft: Draft, specimens: Sequence[ExampleRun]) -> None:
    """Add suggestions for the dialog's workflow, cron, owner and queue fields to the draft."""
    owners = {each.app for each in specimens} | {version.app for version in read_versions(db)}
    draft.suggestions |= {
        "workflow": sorted({each.name for each in specimens if scope.includes(each.app)}),
        "cron": _COMMON_CRONS,
        "owner": sorted(filter(None, owners)),
        "queue": queue_names(db, scope),
    }


def _has_no_owners(db: Connection, request: Request, specimens: Sequence[ExampleRun]) -> bool:
    """Return whether the workflow's SDK leaves all its rows unclaimed."""
    asked = (option_text(request, LANGUAGE.name) or "").lower()
    same_name = [each for each in specimens if each.name == option_text(request, "workflow")]
    sdks = [sdk for sdk in SDKS if sdk.name.lower() == asked] or sdks_of(db, same_name)
    return bool(sdks) and not any(has_owners(db, sdk) for sdk in sdks)


def _owner(db: Connection, request: Request, draft: Draft, specimens: Sequence[ExampleRun]) -> str | None:
    """Return the application that the schedule will belong to, or None for unclaimed. Object if it is
    unclear.
    """
    if not db.schema.has("workflow_schedules", "application_name"):
        return None
    known = draft.suggestions["owner"]
    workflow = option_text(request, "workflow")
    if not option_text(request, "owner") and _has_no_owners(db, request, specimens):
        return None
    running_it = list({each.app for each in specimens if each.app and each.name == workflow})
    sole = next((apps[0] for apps in (known, running_it) if len(apps) == 1), None)
    if default := request.scope.only_app or sole:
        draft.defaults["owner"] = default
    owner = option_text(request, "owner") or default
    if owner is None and known:
        raise Objection(f"give --owner, the application that runs it: {listed(known)}")
    if owner is not None and known and owner not in known:
        draft.check(unknown_application(owner))
    elif owner is not None and not known:
        draft.warnings.append(f"No application named {owner} has been seen here. No other will fire this.")
    return owner


def _class_name(request: Request, draft: Draft, same_name: Sequence[ExampleRun]) -> str | None:
    """Return the class from `--class` or from the workflow's recent runs, or None if it has none."""
    classes = list(dict.fromkeys(each.class_name or "" for each in same_name))
    draft.suggestions["class"] = [name for name in classes if name]
    if given := option_text(request, "class"):
        return given
    if len(classes) > 1 and "" not in classes:
        raise Objection(f"several classes have a workflow of that name: give --class {listed(classes)}")
    if len(classes) == 1 and classes[0]:
        draft.defaults["class"] = classes[0]
    return draft.defaults.get("class")


def hazard_of_no_class(sdk: Sdk) -> Hazard:
    """Return the hazard of an active schedule without a class, where this SDK needs every one to have it."""
    summary = f"a schedule with no class stops the {sdk.name} application here from starting other schedules"
    return Hazard(HazardKind.BREAKS_SCHEDULER, summary)


def _blank_class(draft: Draft, sdk: Sdk, readers: Sequence[Sdk]) -> str | None:
    """Return the schedule's class value for a workflow without a class: "" or None, as the SDKs need.

    `readers` are the SDKs that will read the schedule. Raise Objection if `sdk` itself requires a class.
    """
    if sdk.schedules.needs_class:
        raise Objection(f"give --class, the full name of the {sdk.name} class that implements the workflow")
    affected = next((each for each in readers if each.schedules.needs_class), None)
    if affected is None:
        return sdk.schedules.blank_class
    if sdk.schedules.takes_empty_class:
        return ""
    draft.check(hazard_of_no_class(affected))
    return None


def _default_zone(db: Connection, draft: Draft, sdk: Sdk, owner: str | None) -> str | None:
    """Return UTC if the schedule needs a time zone, else None.

    Every application reads an unclaimed schedule, and some need a zone.
    """
    is_shared = owner is None and db.schema.has("workflow_schedules", "application_name")
    if sdk.schedules.needs_zone or is_shared:
        draft.defaults["timezone"] = "UTC"
    return draft.defaults.get("timezone")


def _zone(name: str | None, readers: Sequence[Sdk]) -> str | None:
    """Return the time zone's name in the spelling that every SDK can load. Raise if a reader cannot."""
    if name is None:
        return None
    if not isinstance(zone := load_zone(name), ZoneInfo):
        raise UsageError(f"--timezone takes a name such as Europe/Paris, not the offset '{name}'")
    if affected := next((sdk for sdk in readers if zone.key in sdk.schedules.unknown_zones), None):
        raise Objection(f"{affected.name} cannot read the zone {zone.key}: use a name such as America/Panama")
    return zone.key


def _context(request: Request, encoding: Encoding) -> str:
    """Return the JSON of `--context`, encoded in the owner's format."""
    text = option_text(request, "context") or "null"
    if len(text) > LONGEST_CONTEXT:
        raise UsageError(f"--context is longer than {LONGEST_CONTEXT:,} characters")
    shape = payloads.decode(Stored.of(text, "portable_json", Slot.CONTEXT))  # holds the limit on nesting
    try:
        if not shape.readable:
            raise ValueError(str(shape.reason).removeprefix("it is not valid portable_json: "))
        data: Any = json.loads(text)
        json.dumps(data, allow_nan=False)
        return encoding.context(data)
    except ValueError as error:
        raise UsageError(f"--context is not usable JSON: {error}") from None


def _check_queue(db: Connection, draft: Draft, row: Row, sdk: Sdk) -> None:
    """Object if the schedule's runs could never start on its queue, and warn if they may wait."""
    name, key = row["queue_name"], row["queue_partition_key"]
    if name is None:
        if key is not None:
            raise UsageError("--partition-key needs --queue")
        return
    if key is not None and not sdk.schedules.takes_partition_key:
        raise Objection(f"leave out --partition-key: {sdk.name} gives a schedule's runs none")
    draft.facts.append(("Queue", name if key is None else f"{name}, partition {key}"))
    if (queue := queue_row(db, name)) is None:
        outcome = "It does not fire" if sdk.schedules.fires_only_what_it_has else "Runs wait"
        draft.warnings.append(f"No queue named {name} is registered. {outcome} unless the code declares it.")
    elif not Scope.of_owner(row["application_name"]).includes(queue.get("application_name")):
        raise Objection(f"queue {name} belongs to {queue['application_name']}, so the runs would never start")
    elif queue["partition_queue"] and key is None:
        lacking = "without a --partition-key" if sdk.schedules.takes_partition_key else "with no key"
        raise Objection(f"queue {name} is partitioned, so runs {lacking} would never start")
    elif queue_from_row(queue).paused:
        draft.warnings.append(f"Queue {name} is paused, so runs wait until it is resumed.")


def _describe_cron(db: Connection, draft: Draft, row: Row, language: str) -> None:
    """Add when the schedule fires to the draft. Object if it never would."""
    cron = Cron(row["schedule"], language, row["cron_timezone"])
    if (first := cron.next_after(db.now())) is None:
        raise Objection(f"'{row['schedule']}' would never fire")
    zone = row["cron_timezone"] or ("the process's zone" if cron.zone_is_assumed else "UTC")
    draft.facts.append(("When", f"{cron.in_words() or row['schedule']} ({zone})"))
    if not (cron.zone_is_assumed or cron.interval_ms):  # an interval counts from when it is noticed
        draft.facts.append(("First run", full_time(first)))


@drafted
def _plan_create(db: Connection, request: Request, draft: Draft) -> Plan:
    name, workflow, cron = draft.target, option_text(request, "workflow"), option_text(request, "cron")
    draft.headline = f"Create schedule {name}." if name else "Create a schedule."
    draft.defaults["context"] = "null"
    specimens = recent_example_runs(db)
    _suggest(db, request.scope, draft, specimens)
    if not name.strip() or len(name) > LONGEST_NAME:
        raise UsageError(f"give the schedule a name, of at most {LONGEST_NAME} characters")
    if taken := _why_taken(db, name):
        raise Objection(taken)
    if workflow is None or cron is None:
        raise UsageError("give --workflow, the name of what it runs, and --cron, such as '0 3 * * *'")
    for option, column in _COLUMNS.items():
        if request.options.get(option) and (reason := db.schema.lacks("workflow_schedules", column)):
            raise Objection(f"leave out --{option}: {reason}")

    owner = _owner(db, request, draft, specimens)
    owned = owned_by(specimens, owner)
    same_name = [each for each in owned if each.name == workflow]
    writer = format_of_owner(db, request, draft, owner, [same_name, owned])
    sdk, encoding = writer.sdk, writer.encoding
    if not same_name:
        fires = not sdk.schedules.fires_only_what_it_has
        outcome = "Runs of an unknown name stay PENDING" if fires else "With an unknown name it does not fire"
        draft.warnings.append(f"No recent workflow is named {workflow}. {outcome}.")
    draft.check_not_masked(option_text(request, "context"), "the context")
    readers, class_name = sdks_that_read(db, specimens, owner), _class_name(request, draft, same_name)
    class_name = class_name or _blank_class(draft, sdk, readers)
    # Go would put a stored zone before one that the expression names, and then not read it.
    cron, named_zone = split_zone(cron) if sdk.cron.has_intervals else (cron, None)
    row: Row = {
        "schedule_id": str(uuid.uuid4()),
        "schedule_name": name,
        "workflow_name": workflow,
        "workflow_class_name": class_name,
        "schedule": cron,
        "status": "ACTIVE",
        "context": _context(request, encoding),
        "automatic_backfill": bool(request.options.get("automatic-backfill")),
        "cron_timezone": _zone(option_text(request, "timezone") or named_zone, [sdk, *readers])
        or _default_zone(db, draft, sdk, owner),
        "queue_name": option_text(request, "queue"),
        "queue_partition_key": option_text(request, "partition-key"),
        "application_name": owner,
    }
    called = ".".join(filter(None, (row["workflow_class_name"], workflow)))
    draft.facts.append(("Runs", f"{called}, with the context as {encoding.format.name}"))
    if db.schema.has("workflow_schedules", "application_name"):
        draft.note_owner(row, request.scope)
    _describe_cron(db, draft, row, sdk.name)
    _check_queue(db, draft, row, sdk)

    def apply(db: Connection) -> Result:
        if taken := _why_taken(db, name):
            return draft.skipped(taken)
        insert_rows(db, "workflow_schedules", [row])
        return draft.done()

    return draft.change(
        apply, lambda db: (schedule_row(db, name) or {}).get("schedule_id") == row["schedule_id"]
    )


CREATE = Action(
    "schedule",
    "create",
    "Create schedule",
    "run a workflow on a cron schedule",
    Subject.TYPED,
    _plan_create,
    (
        ActionParam("workflow", "Workflow", "the name of the workflow to run", metavar="NAME", required=True),
        ActionParam(
            "cron", "Cron", "when to run it; a sixth field is seconds, and comes first", required=True
        ),
        ActionParam("context", "Context", "the workflow's second argument (default: null)", metavar="JSON"),
        ActionParam(
            "timezone", "Time zone", "the zone of the cron text, such as Europe/Paris", metavar="ZONE"
        ),
        ActionParam("owner", "Owner", "the application that runs it", metavar="APP"),
        ActionParam("queue", "Queue", "enqueue runs here (default: the internal queue)"),
        ActionParam("partition-key", "Partition key", "for a partitioned queue", metavar="KEY"),
        ActionParam(
            "class", "Class", "the workflow's class (default: as in its recent runs)", metavar="NAME"
        ),
        LANGUAGE,
        ActionParam(
            "automatic-backfill", "Automatic backfill", "run ticks missed while stopped or paused", bool
        ),
    ),
    target_label="NAME",
    key="n",
    needs=NEEDS_SCHEDULES,
    inserts_into=("workflow_schedules",),
)
