"""Starts the runner in the user's Python, talks to it, and ends it with everything that it started."""

import json
import os
import selectors
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from dbos_tui.model.errors import Cancelled, InspectorError, Refused
from dbos_tui.payloads.secrets import masked_text
from dbos_tui.replay.code import UserCode

TESTED_RELEASES = ("2.14.0", "2.31.1", "3.9.0")
LOAD_SECONDS = 60.0
WORKFLOW_SECONDS = 10.0
KEPT_OUTPUT_BYTES = 8_000
SHOWN_LINES = 8
_START = Path(__file__).parent / "runner" / "start.py"


class CodeFailed(InspectorError):
    """The user's code could not be loaded. `last_lines` is the end of what it printed."""

    def __init__(self, message: str, last_lines: list[str]) -> None:
        super().__init__(message)
        self.last_lines = tuple(last_lines)


class RunnerProcess:
    """A context manager for the subprocess that loads the user's code and replays workflows against it.

    The subprocess starts at the first replay.
    """

    def __init__(self, code: UserCode, *, debug: bool = False) -> None:
        self._code, self._debug = code, debug
        self._cleanup = ExitStack()
        self._is_started = False
        self._output = b""
        self._pid: int | None = None  # from its start until it is waited for
        self._is_killed, self._lock = False, threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def kill(self) -> None:
        """End the process and all that it started, or keep it from starting. Any thread may call this."""
        with self._lock:
            self._is_killed = True
            if self._pid is not None:
                _kill_group(self._pid)
            self._pid = None

    def replay(self, history: dict[str, Any]) -> dict[str, Any]:
        """Send one workflow and its recorded steps to the subprocess, and return whether the code matches
        them.

        The answer is a dict with the verdict, its reason and the calls that were made.
        """
        if not self._is_started:
            with self._lock:
                if self._is_killed:
                    raise Cancelled("the replay was stopped")
                self._start()
            self._await_loading()
        data = memoryview(json.dumps(history).encode() + b"\n")
        with suppress(BrokenPipeError):
            while data:
                data = data[os.write(self._requests, data) :]
        if (answer := self._receive(None)) is None:
            raise self._failure(f"the process that replays {self._code.name} has died")
        return answer

    def _start(self) -> None:
        if not hasattr(os, "fork"):
            raise Refused("replay needs Linux or macOS")
        code = self._code
        (their_requests, self._requests), (self._answers, their_answers) = os.pipe(), os.pipe()
        self._cleanup.callback(os.close, self._requests)
        self._cleanup.callback(os.close, self._answers)
        settings = {
            "fds": [their_requests, their_answers],
            "target": code.target,
            "is_file": code.is_file,
            "import_folder": str(code.folder),
            "debug": self._debug,
            "time_limit": WORKFLOW_SECONDS,
        }
        try:
            process = subprocess.Popen(
                [code.python, "-B", "-u", _START, json.dumps(settings)],
                cwd=code.folder,
                stdin=None if self._debug else subprocess.DEVNULL,
                stdout=2 if self._debug else subprocess.PIPE,  # our own output stays one JSON document
                stderr=subprocess.STDOUT,
                pass_fds=(their_requests, their_answers),
                start_new_session=True,  # so that one signal ends all of its processes
            )
        except OSError as error:
            raise Refused(f"cannot run {code.python} in {code.folder}: {error.strerror}") from None
        finally:
            os.close(their_requests)
            os.close(their_answers)
        self._cleanup.enter_context(process)
        self._pid = process.pid
        self._cleanup.callback(self.kill)
        self._selector = self._cleanup.enter_context(selectors.DefaultSelector())
        self._selector.register(self._answers, selectors.EVENT_READ)
        if process.stdout:
            self._selector.register(process.stdout, selectors.EVENT_READ)
        self._is_started = True

    def _await_loading(self) -> None:
        try:
            answer = self._receive(time.monotonic() + LOAD_SECONDS) or {"failed": "its process ended"}
        except TimeoutError:
            answer = {"failed": f"it did not come to DBOS.launch() within {LOAD_SECONDS:g} s"}
        if "unsupported" in answer:
            raise Refused(
                f"{self._code.python} {answer['unsupported']}. Replay is tested with dbos"
                f" {', '.join(TESTED_RELEASES)}; --python names the Python to use"
            )
        if "failed" in answer:
            raise self._failure(f"cannot load {self._code.name} with {self._code.python}: {answer['failed']}")

    def _receive(self, deadline: float | None) -> dict[str, Any] | None:
        """Return the runner's next message, or None if it has ended. Keep the end of what the code prints."""
        line = bytearray()
        while not line.endswith(b"\n"):
            if deadline and time.monotonic() > deadline:
                raise TimeoutError
            for key, _ in self._selector.select(deadline and deadline - time.monotonic()):
                chunk = os.read(key.fd, 1 << 20)
                if key.fd != self._answers:
                    self._output = (self._output + chunk)[-KEPT_OUTPUT_BYTES:]
                    if not chunk:
                        self._selector.unregister(key.fileobj)
                elif not chunk:
                    return None
                else:
                    line += chunk
        message: dict[str, Any] = json.loads(line)
        return message

    def _failure(self, message: str) -> CodeFailed:
        for key, _ in self._selector.select(0):
            self._output += os.read(key.fd, 1 << 20) if key.fd != self._answers else b""
        lines = [line for line in self._output.decode(errors="replace").splitlines() if line.strip(" ^~")]
        return CodeFailed(message, [masked_text(line)[:300] for line in lines[-SHOWN_LINES:]])


def _kill_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group that has only zombies
        os.killpg(pid, signal.SIGKILL)
