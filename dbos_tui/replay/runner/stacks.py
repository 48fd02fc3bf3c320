"""Finds the line of the user's code behind a call, across the tasks and threads that the SDK uses."""

import asyncio
import functools
import importlib.util
import os
import re
import sys
import threading
import traceback
from collections.abc import Sequence
from enum import Enum, auto
from types import FrameType
from typing import Any, NamedTuple

MAX_FRAMES = 200
_RUNNER_FOLDER = os.path.dirname(__file__) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_BODY_FUNCTIONS = ("run_body", "run_async_body")
_LOOP_CALLBACK = asyncio.Handle._run.__code__


class Owner(Enum):
    USER = auto()
    LIBRARY = auto()
    SDK = auto()
    PYTHON = auto()  # or this runner


class StackEntry(NamedTuple):
    file: str
    line: int
    frame: FrameType | None = None

    @property
    def owner(self) -> Owner:
        return owner_of(self.file)


Stack = Sequence[StackEntry]  # the innermost call comes first
# The stack that started each task and thread. It also keeps tasks from being finalized.
started_by: dict[object, Stack] = {}


@functools.cache
def owner_of(file: str) -> Owner:
    if file.startswith(_sdk_folder()):
        return Owner.SDK
    if file.startswith((_RUNNER_FOLDER, "<")):
        return Owner.PYTHON
    if "site-packages" in file or "dist-packages" in file:
        return Owner.LIBRARY
    return Owner.PYTHON if file.startswith(_STANDARD_LIBRARY) else Owner.USER


@functools.cache
def _sdk_folder() -> str:
    spec = importlib.util.find_spec("dbos")
    return os.path.dirname(spec.origin) + os.sep if spec and spec.origin else "\0"


def current() -> Stack:
    """Return the call stack from the caller out to the workflow function, without Python's own frames."""
    entries: list[StackEntry] = []
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code is not _LOOP_CALLBACK:
        code = frame.f_code
        if owner_of(code.co_filename) is not Owner.PYTHON:
            entries.append(StackEntry(code.co_filename, frame.f_lineno, frame))
        elif code.co_name in _BODY_FUNCTIONS:
            return entries
        frame = frame.f_back
    starter = asyncio.current_task() if frame else threading.current_thread()
    return [*entries, *started_by.get(starter, ())][:MAX_FRAMES]


def location(stack: Stack) -> str | None:
    """Return the innermost line of the user's code, as `file:line`."""
    own = [entry for entry in stack if entry.owner is Owner.USER]
    if not own and (installed := [entry for entry in stack if entry.owner is Owner.LIBRARY]):
        package = os.path.dirname(installed[-1].file)  # the application itself is an installed package
        own = [entry for entry in installed if entry.file.startswith(package)]
    return f"{own[0].file}:{own[0].line}" if own else None


def sdk_entry_frame(stack: Stack, step_name: str) -> FrameType | None:
    """Return the frame of the SDK function that the code called, which holds the arguments."""
    found = None
    for entry in stack:
        if entry.owner is not Owner.SDK:
            break
        # `asyncio_wait` starts the steps that it is given, but has none of their arguments.
        if entry.frame and (entry.frame.f_code.co_name != "asyncio_wait" or step_name == "DBOS.asyncio_wait"):
            found = entry.frame
    return found


def of_error(error: BaseException) -> Stack:
    frames = traceback.walk_tb(error.__traceback__)
    return [StackEntry(frame.f_code.co_filename, line) for frame, line in frames][::-1]


def of_dump(dump: str) -> Stack:
    """Parse faulthandler's output, and return the stack of a thread in the user's code, the current one
    first.
    """
    threads = sorted(dump.split("\n\n"), key=lambda text: "Current thread" not in text)
    found = (
        [StackEntry(file, int(line)) for file, line in re.findall(r'File "(.*)", line (\d+)', text)]
        for text in threads
    )
    return next((stack for stack in found if location(stack)), [])


def format_error(error: BaseException) -> str:
    """Return an error's traceback, without the frames of this runner and of the SDK."""
    report = traceback.TracebackException.from_exception(error)
    pending: list[Any] = [report]
    while pending:
        each = pending.pop()
        each.stack[:] = [frame for frame in each.stack if not _is_machinery(frame.filename)]
        pending += filter(
            None, [each.__cause__, each.__context__, *(getattr(each, "exceptions", None) or ())]
        )
    return "".join(report.format()).rstrip()


def _is_machinery(file: str) -> bool:
    return owner_of(file) is Owner.SDK or file.startswith((_RUNNER_FOLDER, "<frozen"))
