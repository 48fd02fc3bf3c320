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
# A program that has only failed for this long is not asked for a while, or a search would take hours.
FAILING_SECONDS, REST_SECONDS = 25.0, 60.0
REMEMBERED_CHARS = 16_000_000
_ENTRY_CHARS = 200
_REASON_CHARS = 300
_PIPE_BYTES = 65_536
_OPENING = b"{"  # of every request
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.00005, 0.01
_TWO_LINES = "answered one payload with more than one line; it must print anything else to stderr"


class DecoderReply(NamedTuple):
    """A decoder program's answer for one payload."""

    kind: str  # "value", "text" or "error"
    text: str  # a value as JSON


class _Process(NamedTuple):
    process: subprocess.Popen[bytes]
    request_fd: int
    answer_fd: int
    stdin_fd: int  # never read here: it shows whether the program has taken what we wrote


class _ProtocolError(Exception):
    """The program broke the protocol, and has to be restarted."""


class DecoderProgram:
    """A thread-safe client of one decoder program. Replies are cached, since screens refresh often."""

    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self._command, self._folder = command, folder
        # Later arguments may be keys, and a reason can reach a report or an agent.
        self._name = " ".join([command[0], *(it for it in command[1:2] if os.path.isfile(folder / it))])
        self._running: _Process | None = None
        self._lock = threading.Lock()
        self._replies: dict[str, tuple[DecoderReply, float]] = {}  # each with the time until which it holds
        self._cached_chars = 0
        self._failed_for = self._paused_until = 0.0
        self._last_failure = ""

    def decode(self, text: str) -> DecoderReply:
        """Return the program's reply for this text, or raise Unreadable."""
        reply = self._cached_reply(text)
        if reply is None:
            with self._lock:
                reply = self._cached_reply(text) or self._ask(text)
        if reply.kind == "error":
            raise Unreadable(f"its decoder {reply.text}")
        return reply

    def stop(self) -> None:
        running, self._running = self._running, None
        if running:
            with suppress(OSError), running.process:
                os.killpg(running.process.pid, signal.SIGKILL)
            os.close(running.request_fd)
            os.close(running.stdin_fd)

    def _cached_reply(self, text: str) -> DecoderReply | None:
        reply, until = self._replies.get(text, (None, 0))
        return reply if time.monotonic() < until else None

    def _ask(self, text: str) -> DecoderReply:
        """Query the program and cache its reply. A failure becomes an error reply."""
        began = time.monotonic()
        if began < self._paused_until:
            return DecoderReply("error", f"keeps failing, and is left for a minute: it {self._last_failure}")
        try:
            reply, self._failed_for = _parse_reply(self._exchange(json.dumps({"text": text}) + "\n")), 0
        except _ProtocolError as failure:
            self.stop()
            reply, self._last_failure = DecoderReply("error", str(failure)), str(failure)
            self._failed_for += time.monotonic() - began
            if self._failed_for >= FAILING_SECONDS:
                self._paused_until = time.monotonic() + REST_SECONDS
        self._cached_chars += len(text) + len(reply.text) + _ENTRY_CHARS
        if self._cached_chars > REMEMBERED_CHARS:
            self._replies, self._cached_chars = {}, len(text) + len(reply.text)
        self._replies[text] = (
            reply,
            time.monotonic() + REST_SECONDS if reply.kind == "error" else float("inf"),
        )
        return reply

    def _ensure_started(self) -> _Process:
        """Return the running decoder process, starting it if needed.

        The next request's opening `{` has already been written to it.
        """
        if self._running and _is_readable(self._running.answer_fd):
            self.stop()  # it has ended, or said something unasked that would pass for the next answer
        if self._running:
            return self._running
        stdin_fd, request_fd = os.pipe()
        try:
            # A session of its own keeps it off our terminal, and lets us end its children with it.
            process = subprocess.Popen(
                self._command,
                stdin=stdin_fd,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                cwd=self._folder,
                start_new_session=True,
            )
        except OSError as error:
            os.close(stdin_fd)
            os.close(request_fd)
            raise _ProtocolError(f"cannot be started: {self._command[0]}: {error.strerror}") from None
        assert process.stdout
        running = self._running = _Process(process, request_fd, process.stdout.fileno(), stdin_fd)
        os.set_blocking(request_fd, False)
        os.write(request_fd, _OPENING)
        return running

    def _exchange(self, line: str) -> bytes:
        """Send one request line and return the one line of its answer."""
        running, deadline = self._ensure_started(), time.monotonic() + ANSWER_SECONDS
        answer = self._first_line(running, line.encode().removeprefix(_OPENING), deadline)
        if answer.partition(b"\n")[2].strip() or self._rest_of_answer(running, deadline).strip():
            raise _ProtocolError(_TWO_LINES)
        return answer

    def _first_line(self, running: _Process, request: bytes, deadline: float) -> bytes:
        """Send a request, and return what has come back once that holds a whole line."""
        unsent, answer = memoryview(request), bytearray()
        with selectors.DefaultSelector() as selector:
            selector.register(running.request_fd, selectors.EVENT_WRITE)
            selector.register(running.answer_fd, selectors.EVENT_READ)
            while (left := deadline - time.monotonic()) > 0:
                for ready, _ in selector.select(left):
                    if ready.fd == running.request_fd:
                        if not (unsent := unsent[os.write(running.request_fd, unsent[:_PIPE_BYTES]) :]):
                            selector.unregister(running.request_fd)
                        continue
                    if not (piece := os.read(running.answer_fd, _PIPE_BYTES)):
                        raise self._exit_error(running.process)
                    answer += piece
                    if len(answer) > MAX_BYTES:
                        raise _ProtocolError(f"answered with more than {MAX_BYTES // 10**6} MB")
                    if b"\n" in piece:
                        if unsent:
                            raise _ProtocolError("answered before it had read the line")
                        return bytes(answer)
        raise _ProtocolError(f"gave no answer within {ANSWER_SECONDS:g}s; it must flush each line")

    def _rest_of_answer(self, running: _Process, deadline: float) -> bytes:
        """Return any extra output that the decoder program prints after its answer line; normally none.

        Answers carry no ID, so a second line would pass for the next payload's value. We send the next
        request's opening `{` now: once the program has read that, it has finished with this request.
        """
        os.write(running.request_fd, _OPENING)
        rest, pause = b"", _FIRST_PAUSE_SECONDS
        while not rest.strip() and time.monotonic() < deadline:
            has_moved_on = not _is_readable(running.stdin_fd)
            if _is_readable(running.answer_fd):
                if not (rest := os.read(running.answer_fd, _PIPE_BYTES)):
                    break
            elif has_moved_on:
                return b""
            else:
                time.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        self.stop()
        return rest

    def _exit_error(self, process: subprocess.Popen[bytes]) -> _ProtocolError:
        with suppress(subprocess.TimeoutExpired):
            return _ProtocolError(
                f"ended with status {process.wait(1)} instead of answering;"
                f" to see its stderr, run {self._name} by hand in {self._folder}"
            )
        return _ProtocolError("closed its pipe instead of answering")


def _is_readable(pipe: int) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        return bool(selector.select(0))


def _parse_reply(line: bytes) -> DecoderReply:
    with suppress(ValueError, RecursionError):
        match json.loads(line):
            case {"error": reason} if reason is not None:
                return DecoderReply("error", f"says: {str(reason)[:_REASON_CHARS]}")
            case {"value": value}:
                return DecoderReply("value", json.dumps(value, ensure_ascii=False))
            case {"text": str(text)}:
                return DecoderReply("text", text)
    raise _ProtocolError('did not answer with one line of JSON that holds "value", "text" or "error"')
