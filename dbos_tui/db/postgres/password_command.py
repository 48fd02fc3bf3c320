"""Runs a profile's password_command. No message here holds its output or its arguments."""

import os
import signal
import subprocess
import threading
import time
from contextlib import suppress

from dbos_tui.model.errors import Unreachable
from dbos_tui.model.target import PasswordCommand

COMMAND_SECONDS = 20
MAX_PASSWORD_BYTES = 16_384


def password_from(command: PasswordCommand) -> str:
    """Run the command, and return the first line that it prints. Raise Unreachable if it gives none."""
    try:
        # A session of its own keeps it off our terminal, and lets us end its children with it.
        process = subprocess.Popen(
            command.words,
            bufsize=0,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=command.folder,
            start_new_session=True,
        )
    except OSError as error:
        raise _failure(command, f"cannot be started: {error.strerror}") from None
    with process:
        try:
            line = _first_line(command, process)
        finally:
            if process.returncode is None:
                _kill(process)
    try:
        password = line.decode().rstrip("\r\n")
    except UnicodeDecodeError:
        raise _failure(command, "printed something that is not UTF-8 text") from None
    if not password or "\0" in password:
        raise _failure(command, "printed no password on its first line")
    return password


def _first_line(command: PasswordCommand, process: subprocess.Popen[bytes]) -> bytes:
    """Return the first line of output, once the process has succeeded."""
    deadline, output = time.monotonic() + COMMAND_SECONDS, process.stdout
    lines: list[bytes] = []
    assert output

    def read() -> None:
        with suppress(OSError, ValueError):  # the pipe is closed after a timeout
            lines.append(output.readline(MAX_PASSWORD_BYTES + 1))

    # On a thread, since a helper that the program leaves running can keep the pipe open.
    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    reader.join(COMMAND_SECONDS)
    if lines and len(lines[0]) > MAX_PASSWORD_BYTES:
        raise _failure(command, f"printed a line of more than {MAX_PASSWORD_BYTES:,} bytes")
    with suppress(subprocess.TimeoutExpired):
        if status := process.wait(max(deadline - time.monotonic(), 0)):
            raise _failure(command, f"ended with status {status}; run it yourself to see why")
        if lines:
            return lines[0]
    raise _failure(command, f"did not finish in {COMMAND_SECONDS:g} s")


def _kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        if os.name == "posix":
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()


def _failure(command: PasswordCommand, what: str) -> Unreachable:
    # A whole command line given as one word may hold a secret after the program's name.
    program = command.words[0].partition(" ")[0]
    return Unreachable(f"the password_command ({program}) {what}")
