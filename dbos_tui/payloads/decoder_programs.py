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
_OPENING = b"{"  # of every request
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.00005, 0.01
_TWO_LINES = "answered one payload with more than one line; it must print anything else to stderr"


class Reply(NamedTuple):
    kind: str  # "value", "text" or "error"
    text: str  # a value as JSON


class _Running(NamedTuple):
    process: subprocess.Popen[bytes]
    to_it: int
    from_it: int
    its_stdin: int  # never read here: it shows whether the program has taken what we wrote


class _Broken(Exception):
    """The program is out of step with us, and has to be started again."""


class DecoderProgram:
    """Any thread may ask. Replies are remembered, since a screen reads the same payloads at each refresh."""

    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self._command, self._folder = command, folder
        # Later arguments may be keys, and a reason can reach a report or an agent.
        self._name = " ".join([command[0], *(it for it in command[1:2] if os.path.isfile(folder / it))])
        self._running: _Running | None = None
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
        running, self._running = self._running, None
        if running:
            with suppress(OSError), running.process:
                os.killpg(running.process.pid, signal.SIGKILL)
            os.close(running.to_it)
            os.close(running.its_stdin)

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

    def _started(self) -> _Running:
        """Return the program, which has been sent the opening of a request."""
        if self._running and _is_readable(self._running.from_it):
            self.stop()  # it has ended, or said something unasked that would pass for the next answer
        if self._running:
            return self._running
        its_stdin, to_it = os.pipe()
        try:
            # A session of its own keeps it off our terminal, and lets us end its children with it.
            process = subprocess.Popen(
                self._command,
                stdin=its_stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                cwd=self._folder,
                start_new_session=True,
            )
        except OSError as error:
            os.close(its_stdin)
            os.close(to_it)
            raise _Broken(f"cannot be started: {self._command[0]}: {error.strerror}") from None
        assert process.stdout
        running = self._running = _Running(process, to_it, process.stdout.fileno(), its_stdin)
        os.set_blocking(to_it, False)
        os.write(to_it, _OPENING)
        return running

    def _exchange(self, line: str) -> bytes:
        running, deadline = self._started(), time.monotonic() + ANSWER_SECONDS
        answer = self._first_line(running, line.encode().removeprefix(_OPENING), deadline)
        if answer.partition(b"\n")[2].strip() or self._rest_of_answer(running, deadline).strip():
            raise _Broken(_TWO_LINES)
        return answer

    def _first_line(self, running: _Running, request: bytes, deadline: float) -> bytes:
        """Send a request, and return what has come back once that holds a whole line."""
        unsent, answer = memoryview(request), bytearray()
        with selectors.DefaultSelector() as selector:
            selector.register(running.to_it, selectors.EVENT_WRITE)
            selector.register(running.from_it, selectors.EVENT_READ)
            while (left := deadline - time.monotonic()) > 0:
                for ready, _ in selector.select(left):
                    if ready.fd == running.to_it:
                        if not (unsent := unsent[os.write(running.to_it, unsent[:_PIPE_BYTES]) :]):
                            selector.unregister(running.to_it)
                        continue
                    if not (piece := os.read(running.from_it, _PIPE_BYTES)):
                        raise self._ended(running.process)
                    answer += piece
                    if len(answer) > MAX_BYTES:
                        raise _Broken(f"answered with more than {MAX_BYTES // 10**6} MB")
                    if b"\n" in piece:
                        if unsent:
                            raise _Broken("answered before it had read the line")
                        return bytes(answer)
        raise _Broken(f"gave no answer within {ANSWER_SECONDS:g}s; it must flush each line")

    def _rest_of_answer(self, running: _Running, deadline: float) -> bytes:
        """Return what the program prints before it turns to the next request.

        Answers carry no ID, so a second line would pass for the next payload's value. We send the opening of
        the next request now: once the program has taken that, it has finished with this one.
        """
        os.write(running.to_it, _OPENING)
        rest, pause = b"", _FIRST_PAUSE_SECONDS
        while not rest.strip() and time.monotonic() < deadline:
            has_moved_on = not _is_readable(running.its_stdin)
            if _is_readable(running.from_it):
                if not (rest := os.read(running.from_it, _PIPE_BYTES)):
                    break
            elif has_moved_on:
                return b""
            else:
                time.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        self.stop()
        return rest

    def _ended(self, process: subprocess.Popen[bytes]) -> _Broken:
        with suppress(subprocess.TimeoutExpired):
            return _Broken(
                f"ended with status {process.wait(1)} instead of answering;"
                f" to see its stderr, run {self._name} by hand in {self._folder}"
            )
        return _Broken("closed its pipe instead of answering")


def _is_readable(pipe: int) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        return bool(selector.select(0))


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
