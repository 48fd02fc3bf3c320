"""The process that owns the demo's folder and applications, and removes them however the inspector ends."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from dbos_tui.demo.launcher import FILE_NAME, FOLDER_PREFIX, start_module

STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


class WorkerProcess:
    """The process of one demo application. After `launch` it reports twice: launched, and history written."""

    def __init__(self, role: str, folder: Path, url: str) -> None:
        self._log = folder / f"{role}.log"
        with self._log.open("w") as log:
            self._process: subprocess.Popen[str] = start_module(
                "worker", role, url, cwd=str(folder), stderr=log.fileno()
            )

    def launch(self) -> None:
        assert self._process.stdin
        # If it has died already, await_report says why.
        with suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), b"\n")

    def await_report(self) -> None:
        """Wait for the worker's next report. If it has died, exit with the last line of its log."""
        assert self._process.stdout
        if not self._process.stdout.readline():
            last_line = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
            sys.exit(last_line or f"{self._log.stem} was stopped")

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()


def ignore_stop_signals() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def stop(*_: object) -> None:
    ignore_stop_signals()
    sys.exit()


def stop_when_stdin_closes(main_thread: int) -> None:
    os.read(sys.stdin.fileno(), 1)
    signal.pthread_kill(main_thread, signal.SIGTERM)


def supervise(cleanup: ExitStack) -> None:
    """Start the demo applications, print the database URL when they are ready, and wait to be stopped."""
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix=FOLDER_PREFIX)))
    url = f"sqlite:///{folder / FILE_NAME}"
    applications = [WorkerProcess(role, folder, url) for role in ("retired-shop", "shop", "billing")]
    for application in applications:
        cleanup.callback(application.kill)
    cleanup.callback(ignore_stop_signals)
    for number in STOP_SIGNALS:
        signal.signal(number, stop)
    threading.Thread(target=stop_when_stdin_closes, args=[threading.get_ident()], daemon=True).start()

    # The retired version goes first: it creates the tables, and the later one becomes the latest.
    retired, *current = applications
    retired.launch()
    retired.await_report()
    for application in current:
        application.launch()
    for application in (*current, *applications):
        application.await_report()
    # A bad deploy: the old version dies with work in hand.
    retired.kill()
    print(url, flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    with ExitStack() as stack:
        supervise(stack)
