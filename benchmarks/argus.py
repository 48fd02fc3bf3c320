"""Runs dbos-argus, the web viewer, on loopback for comparison. It gets its pages' requests, with no
browser.
"""

import functools
import http.client
import os
import shutil
import subprocess
import sys
import time
from contextlib import closing, contextmanager

from benchmarks.processes import megabytes
from benchmarks.report import say
from tests.support.postgres import free_port
from tests.support.sdks import ROOT

RELEASE = "0.0.41"
FOLDER = ROOT / ".cache" / f"argus-{RELEASE}"
VARIABLE = "DBOS_TUI_BENCH_PYTHON312"
# It runs in Argus's environment, which has a WebSocket client.
SUBSCRIBER = """
import json, sys
from websockets.sync.client import connect

port, *waiting = sys.argv[1:]
with connect(f"ws://127.0.0.1:{port}/ws", proxy=None, max_size=None, max_queue=None) as socket:
    for name in waiting:
        socket.send(json.dumps({"type": "subscribe", "sub_id": name, "channel": name}))
    while waiting:
        message = json.loads(socket.recv(120))
        assert message["type"] != "error", message
        if message["type"] == "snapshot":
            waiting.remove(message["sub_id"])
    print("subscribed", flush=True)
    sys.stdin.read()
"""


@functools.cache
def why_missing():
    """Install Argus if necessary. Return None if it is installed, or else the reason why not."""
    if (FOLDER / ".installed").exists():
        return None
    python = os.environ.get(VARIABLE) or shutil.which("python3.12")
    if not python:
        return f"it needs python3.12 on PATH, or its path in {VARIABLE}"
    shutil.rmtree(FOLDER, ignore_errors=True)
    for arguments in (
        ["venv", "--no-python-downloads", "--python", python, FOLDER],
        ["pip", "install", "--compile-bytecode", "--python", FOLDER, f"dbos-argus=={RELEASE}"],
    ):
        done = subprocess.run([sys.executable, "-m", "uv", *arguments], capture_output=True, text=True)
        if done.returncode:
            say(done.stderr)
            return f"it could not be installed with {python}"
    (FOLDER / ".installed").touch()
    return None


def argus_figure(database, measure):
    """Call `measure(argus)` on a fresh Argus server, and return the result as text for the peers' column."""
    if reason := why_missing():
        return f"Argus not measured: {reason}"
    with closing(Argus(database)) as argus:
        argus.wait_until_listening()
        return f"Argus {measure(argus)}"


class Argus:
    def __init__(self, database):
        self._port = free_port()
        self.began = time.monotonic()
        address = ["--host", "127.0.0.1", "--port", str(self._port)]
        self._process = subprocess.Popen(
            [FOLDER / "bin" / "dbos-argus", "--db-url", database.url, *address, "--log-level", "error"],
            cwd=FOLDER,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
        )

    def wait_until_listening(self):
        while True:
            try:
                return self.get("/version")
            except ConnectionRefusedError:
                assert self._process.poll() is None and time.monotonic() < self.began + 60, "Argus is not up"
                time.sleep(0.02)

    def get(self, path):
        """Request a path, and return the milliseconds until the whole response arrived."""
        began = time.monotonic()
        with closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=300)) as connection:
            connection.request("GET", path)
            answer = connection.getresponse()
            body = answer.read()
        assert answer.status == 200, f"Argus answered {answer.status} to {path}: {body[:200]}"
        return (time.monotonic() - began) * 1000

    @contextmanager
    def watching(self, *channels):
        """Subscribe to WebSocket channels as a page does, and enter the block once their first snapshots
        have come.
        """
        command = [FOLDER / "bin" / "python", "-c", SUBSCRIBER, str(self._port), *channels]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as page:
            assert page.stdout.readline(), "could not subscribe to Argus"
            yield

    @property
    def megabytes(self):
        return megabytes(self._process.pid)

    def close(self):
        self._process.kill()
        self._process.wait()
