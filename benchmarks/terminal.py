"""A program in a real pseudo-terminal, read through a terminal emulator."""

import os
import queue
import re
import subprocess
import termios
import threading
import time
from contextlib import suppress

import pyte

from benchmarks.processes import DBOS_TUI, cpu_seconds, megabytes
from benchmarks.relay import counted, round_trips

LINES, COLUMNS = 40, 120
TIMEOUT_SECONDS = 60
ENTER, ESCAPE, END, PAGE_DOWN, CLEAR = "\r", "\x1b[27u", "\x1b[F", "\x1b[6~", "\x15"
A_ROW = re.compile(r"SUCCESS|ENQUEUED|PENDING|ERROR")


class Terminal:
    """A context manager that runs a command in a pseudo-terminal.

    Output is timestamped as it arrives, so the emulator's own time is never counted.
    """

    def __init__(self, *command):
        self._master, slave = os.openpty()
        termios.tcsetwinsize(slave, (LINES, COLUMNS))
        self._screen = pyte.Screen(COLUMNS, LINES)
        self._stream = pyte.ByteStream(self._screen)
        self._output = queue.SimpleQueue()
        self.bytes = 0
        self._round_trips = round_trips()
        self._asked_at = self._drawn_at = time.monotonic()
        self._process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, process_group=0)
        os.close(slave)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._reader.join()
        os.close(self._master)

    def _read(self):
        with suppress(OSError):
            while data := os.read(self._master, 1 << 16):
                self.bytes += len(data)
                self._output.put((time.monotonic(), data))

    @property
    def cpu_ms(self):
        return cpu_seconds(self._process.pid) * 1000

    def megabytes(self, field="VmHWM"):
        return megabytes(self._process.pid, field)

    @property
    def text(self):
        cells = self._screen.buffer
        return "\n".join("".join(cells[y][x].data for x in range(COLUMNS)) for y in range(LINES))

    @property
    def cursor_line(self):
        """Return the screen line of the selected row in the topmost list."""
        return next((line for line in self.text.split("\n") if line.startswith("│▌")), "")

    def send(self, keys, *, timed=True):
        if timed:
            self._round_trips, self._asked_at = round_trips(), time.monotonic()
        os.write(self._master, keys.encode())
        return self

    def until(self, condition):
        """Wait until `condition(text)` is true. Return the milliseconds from the last key, or the start,
        to that output.
        """
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition(self.text):
            alive = self._draw(0.5) or self._process.poll() is None
            assert alive and time.monotonic() < deadline, f"waited in vain at:\n{self.text}"
        return counted((self._drawn_at - self._asked_at) * 1000, round_trips() - self._round_trips)

    def until_exit(self):
        """Wait for the process to exit, and return the milliseconds since the last key."""
        self._process.wait(TIMEOUT_SECONDS)
        return (time.monotonic() - self._asked_at) * 1000

    def see(self, *texts):
        return self.until(lambda text: all(each in text for each in texts))

    def rest(self, seconds=0.5):
        """Process output for this many seconds without sending keys."""
        deadline = time.monotonic() + seconds
        while self._draw(max(deadline - time.monotonic(), 0)) and time.monotonic() < deadline + seconds:
            pass
        return self

    def skip_output(self, wait=0.0):
        """Discard pending output, when there is too much to emulate. This leaves `text` stale."""
        with suppress(queue.Empty):
            self._output.get(timeout=wait)
            while True:
                self._output.get_nowait()

    def type_filter(self, text):
        """Open the filter dialog and type a filter, without pressing Enter."""
        self.rest(0.1).send(f"/{CLEAR}{text}").see(text)
        return self.rest(0.3)

    def _draw(self, wait):
        try:
            self._drawn_at, data = self._output.get(timeout=wait)
        except queue.Empty:
            return False
        self._stream.feed(data)
        return True


def dbos_tui(database, *options):
    return Terminal(DBOS_TUI, "--db", database.url, *options)


def settled(tui):
    """Wait until the TUI shows its rows and its first count of problems, and return it."""
    tui.until(A_ROW.search)
    tui.see("Problems (")
    return tui.rest(1)


def on_stats(tui):
    """Open Stats, wait for its figures and for what the first row's failures share, and return the TUI."""
    tui.send("6").until(lambda text: "by name" in text and " Took " in text and "Looking…" not in text)
    return tui


def shown_id(line):
    """Return a pattern that matches the workflow ID on a line of the list, whose middle may be elided."""
    return re.compile(".*".join(map(re.escape, line[3:].split()[3].split("…"))))
