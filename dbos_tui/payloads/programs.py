"""A user's decoder program: started once, and asked a line at a time. docs/payloads.md has the protocol."""

import json
import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dbos_tui.payloads.limits import MAX_BYTES, Unreadable

ANSWER_SECONDS = 5.0
# One that has done nothing but fail for this long is left alone, or a search would take hours.
FAILING_SECONDS, REST_SECONDS = 25.0, 60.0
REMEMBERED_CHARS = 16_000_000
_ENTRY_CHARS = 200
_REASON_CHARS = 300
_PIPE_BYTES = 65_536


class Reply(NamedTuple):
    kind: str  # "value", "text" or "error"
    text: str  # a value as JSON


class _Broken(Exception):
    """The program is out of step with us, and has to be started again."""


class DecoderProgram:
    """Any thread may ask. Replies are remembered, since a screen reads the same payloads at each refresh."""

    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self._command, self._folder = command, folder
        # Later arguments may be keys, and a reason can reach a report or an agent.
        self._name = " ".join([command[0], *(it for it in command[1:2] if os.path.isfile(folder / it))])
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = threading.Lock()
        self._replies: dict[str, tuple[Reply, float]] = {}  # each with the time until which it holds
        self._remembered = 0
        self._failed_for = self._resting_until = 0.0
        self._last_failure = ""

    def decode(self, text: str) -> Reply:
        reply = self._recall(text)
        if reply is None:
            with self._turn:
                reply = self._recall(text) or self._ask(text)
        if reply.kind == "error":
            raise Unreadable(f"its decoder {reply.text}")
        return reply

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                os.killpg(process.pid, signal.SIGKILL)

    def _recall(self, text: str) -> Reply | None:
        reply, until = self._replies.get(text, (None, 0))
        return reply if time.monotonic() < until else None

    def _ask(self, text: str) -> Reply:
        began = time.monotonic()
        if began < self._resting_until:
            return Reply("error", f"keeps failing, and is left for a minute: it {self._last_failure}")
        try:
            reply, self._failed_for = _reply_in(self._exchange(json.dumps({"text": text}) + "\n")), 0
        except _Broken as failure:
            self.stop()
            reply, self._last_failure = Reply("error", str(failure)), str(failure)
            self._failed_for += time.monotonic() - began
            if self._failed_for >= FAILING_SECONDS:
                self._resting_until = time.monotonic() + REST_SECONDS
        self._remembered += len(text) + len(reply.text) + _ENTRY_CHARS
        if self._remembered > REMEMBERED_CHARS:
            self._replies, self._remembered = {}, len(text) + len(reply.text)
        self._replies[text] = (
            reply,
            time.monotonic() + REST_SECONDS if reply.kind == "error" else float("inf"),
        )
        return reply

    def _pipes(self) -> tuple[int, int]:
        """To it, and from it."""
        if self._process and self._process.stdout:
            with suppress(BlockingIOError):
                os.read(self._process.stdout.fileno(), 1)
                self.stop()  # it has ended, or said something unasked that would pass for the next answer
        try:
            # A session of its own keeps it off our terminal, and lets us end its children with it.
            self._process = self._process or subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                cwd=self._folder,
                start_new_session=True,
            )
        except OSError as error:
            raise _Broken(f"cannot be started: {self._command[0]}: {error.strerror}") from None
        assert self._process.stdin and self._process.stdout
        pipes = self._process.stdin.fileno(), self._process.stdout.fileno()
        for pipe in pipes:
            os.set_blocking(pipe, False)
        return pipes

    def _exchange(self, line: str) -> bytes:
        (to_it, from_it), unsent, answer = self._pipes(), memoryview(line.encode()), bytearray()
        deadline = time.monotonic() + ANSWER_SECONDS
        with selectors.DefaultSelector() as selector:
            selector.register(to_it, selectors.EVENT_WRITE)
            selector.register(from_it, selectors.EVENT_READ)
            while (left := deadline - time.monotonic()) > 0:
                for ready, _ in selector.select(left):
                    if ready.fd == to_it:
                        try:
                            unsent = unsent[os.write(to_it, unsent[:_PIPE_BYTES]) :]
                        except BrokenPipeError:
                            raise self._ended() from None
                        if not unsent:
                            selector.unregister(to_it)
                        continue
                    if not (piece := os.read(from_it, _PIPE_BYTES)):
                        raise self._ended()
                    answer += piece
                    if len(answer) > MAX_BYTES:
                        raise _Broken(f"answered with more than {MAX_BYTES // 10**6} MB")
                    if b"\n" in piece:
                        if unsent:
                            raise _Broken("answered before it had read the line")
                        return bytes(answer)
        raise _Broken(f"gave no answer within {ANSWER_SECONDS:g}s; it must flush each line")

    def _ended(self) -> _Broken:
        with suppress(subprocess.TimeoutExpired):
            if self._process:
                return _Broken(
                    f"ended with status {self._process.wait(1)} instead of answering;"
                    f" to see its stderr, run {self._name} by hand in {self._folder}"
                )
        return _Broken("closed its pipe instead of answering")


def _reply_in(line: bytes) -> Reply:
    with suppress(ValueError, RecursionError):
        match json.loads(line):
            case {"error": reason} if reason is not None:
                return Reply("error", f"says: {str(reason)[:_REASON_CHARS]}")
            case {"value": value}:
                return Reply("value", json.dumps(value, ensure_ascii=False))
            case {"text": str(text)}:
                return Reply("text", text)
    raise _Broken('did not answer with one line of JSON that holds "value", "text" or "error"')
