"""queue list, schedule list, app list and app versions."""

from argparse import ArgumentParser

from dbos_tui.cli.command import Call, Command
from dbos_tui.cli.output import print_json_array, print_table, say
from dbos_tui.model.times import span
from dbos_tui.present import documents, tables
from dbos_tui.reads.applications import (
    applications,
    scan_for_applications,
    versions,
    why_applications_are_partial,
)
from dbos_tui.reads.queues import queues, why_queues_are_partial


def _queues(call: Call) -> None:
    if note := why_queues_are_partial(call.inspector):
        say(note)
    found = queues(call.inspector)
    if call.wants_json:
        print_json_array(map(documents.queue_json, found))
    else:
        print_table(tables.QUEUE_COLUMNS, found, call.clock(), "there are no queues")


def _schedules(call: Call) -> None:
    from dbos_tui.reads.schedules import schedules

    found = schedules(call.inspector)
    if call.wants_json:
        print_json_array(map(documents.schedule_json, found))
    else:
        print_table(tables.SCHEDULE_COLUMNS, found, call.clock(), "there are no schedules")


def _application_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--scan", action="store_true", help="read every workflow, to find long idle applications"
    )


def _applications(call: Call) -> None:
    inspector = call.inspector
    if note := why_applications_are_partial(inspector):
        say(note)
    slices = scan_for_applications(inspector) if call.arguments.scan else ()
    met = [sample for samples, _ in slices for sample in samples]
    found = [app for app in applications(inspector, met) if inspector.scope.includes(app.name)]
    if call.wants_json:
        print_json_array(map(documents.application_json, found))
        return
    clock = call.clock()
    print_table(tables.APPLICATION_COLUMNS, found, clock, "no application has used this database yet")
    if found:
        say(f"successes, failures and activity cover the last {span(clock.now - found[0].window_since)}")


def _versions(call: Call) -> None:
    found = versions(call.inspector)
    if call.wants_json:
        print_json_array(documents.version_json(*each) for each in found)
    else:
        print_table(tables.VERSION_COLUMNS, found, call.clock(), "no version is registered")


COMMANDS = (
    Command(("queue", "list"), "list queues with their limits and depths", _queues, lists=True),
    Command(("schedule", "list"), "list schedules with their next and last runs", _schedules, lists=True),
    Command(("app", "list"), "list applications", _applications, _application_arguments, lists=True),
    Command(("app", "versions"), "list versions, with the latest marked", _versions, lists=True),
)
