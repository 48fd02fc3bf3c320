"""Every read, in the order in which help lists them. A module is imported only when its read is wanted."""

from importlib import import_module
from typing import Any

from dbos_tui.reads.declaration import Read

MODULES = {
    "workflow list": "workflows.listing",
    "workflow get": "workflows.get",
    "workflow steps": "workflows.steps",
    "workflow why": "diagnosis.why",
    "workflow transcript": "agents.transcript",
    "workflow report": "report.read",
    "workflow wait": "workflows.wait",
    "workflow diff": "diff.read",
    "workflow export": "workflows.export",
    "queue list": "queues.listing",
    "queue get": "queues.listing",
    "schedule list": "schedules.listing",
    "object list": "objects.read",
    "object get": "objects.read",
    "app list": "applications.listing",
    "app versions": "applications.versions",
    "app executors": "applications.versions",
    "app drain": "drain.read",
    "problems": "problems.read",
    "failures": "problems.failures",
    "timeline": "timeline.read",
    "stats": "stats.read",
    "contrast": "stats.contrast",
    "storage": "storage",
}


def read_named(name: str) -> Read[..., Any]:
    """Import and return the read with this command name, such as "workflow list"."""
    declared = vars(import_module(f"dbos_tui.reads.{MODULES[name]}")).values()
    return next(each for each in declared if isinstance(each, Read) and each.name == name)


def all_reads() -> list[Read[..., Any]]:
    return list(map(read_named, MODULES))
