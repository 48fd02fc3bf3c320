"""Every read, in the order in which help lists them. A module is imported only when its read is wanted."""

from importlib import import_module
from typing import Any

from dbos_tui.reads.declaration import Read

MODULES = {
    "workflow list": "workflows",
    "workflow get": "workflow",
    "workflow steps": "steps",
    "workflow why": "why",
    "workflow transcript": "transcript",
    "workflow report": "report",
    "workflow wait": "wait",
    "workflow diff": "diff",
    "workflow export": "export",
    "queue list": "queues",
    "queue get": "queues",
    "schedule list": "schedules",
    "app list": "applications",
    "app versions": "versions",
    "app executors": "versions",
    "app drain": "drain",
    "problems": "problems",
    "failures": "failures",
    "stats": "stats",
    "contrast": "contrast",
    "storage": "storage",
}


def read_named(name: str) -> Read[..., Any]:
    declared = vars(import_module(f"dbos_tui.reads.{MODULES[name]}")).values()
    return next(each for each in declared if isinstance(each, Read) and each.name == name)


def all_reads() -> list[Read[..., Any]]:
    return list(map(read_named, MODULES))
