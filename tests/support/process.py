"""A test application as a child process: one JSON line in, one JSON line out."""

import json
import subprocess
import tempfile
import threading
from datetime import datetime


class SdkError(Exception):
    """An error that the SDK raised. The text is its type and message."""


def _encode(value):
    if isinstance(value, datetime):
        return {"$date": value.isoformat()}
    raise TypeError(f"{value!r} cannot be sent to a test application")


class SdkProcess:
    """A running test application. It exits when its stdin closes, so it cannot outlive the tests."""

    def __init__(self, sdk):
        command, environment = sdk.command()
        self._turn = threading.Lock()
        self._log = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115
        self._process = subprocess.Popen(
            command,
            env=environment,
            cwd=sdk.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            encoding="utf-8",
        )

    def ask(self, command, **arguments):
        with self._turn:
            request = json.dumps({"command": command, "arguments": arguments}, default=_encode)
            print(request, file=self._process.stdin, flush=True)
            line = self._process.stdout.readline()
        assert line, f"The application exited during {command}:\n{self.log()}"
        answer = json.loads(line)
        if "error" in answer:
            raise SdkError(answer["error"])
        return answer.get("result")

    def log(self):
        self._log.seek(0)
        return self._log.read()[-4000:]

    def kill(self):
        with self._process, self._log:
            self._process.kill()
