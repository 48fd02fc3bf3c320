"""Drives the TUI in process, by keys and by what is on the screen."""

import asyncio
import time
from contextlib import AsyncExitStack
from datetime import UTC

from textual import events

from dbos_tui.config.connection import choose_connection
from dbos_tui.config.file import load_config
from dbos_tui.config.saved_state import SavedState
from dbos_tui.model.filters import parse_filter
from dbos_tui.tui.app import InspectorApp, StartupView
from dbos_tui.tui.runtime.session import Preferences

TIMEOUT_SECONDS = 60


class Tui:
    """A context manager that runs the TUI in process. The application runs only during a call to its
    methods.
    """

    tolerates_faults = False

    def __init__(self, url=None, *, size=(120, 40), filter="", open=None, now=None, interval=0.2, **choices):
        config = load_config()
        connection = choose_connection(config, db=url, **choices)
        preferences = Preferences(
            config, SavedState.load(), interval, read_only=choices.get("read_only", False)
        )
        preferences.zone = UTC if now else None
        self._opening = StartupView(connection, parse_filter(filter, config.filters), open), preferences
        self._clock, self._size = now and (lambda: now), size
        self._runner, self._stack = asyncio.Runner(), AsyncExitStack()

    def __enter__(self):
        async def start():
            self.app = InspectorApp(*self._opening, self._clock)
            if self.app.theme == "terminal" and not self.app.no_color:
                self.app.theme = "dark"
            self.pilot = await self._stack.enter_async_context(
                self.app.run_test(size=self._size, notifications=True)
            )

        self._runner.run(start())
        return self.settle()

    def __exit__(self, *_):
        self._runner.run(self._stack.aclose())
        self._runner.close()
        if self.session:
            self.session.wait_until_closed(print)
            self._check_for_faults()
        if self.app.crash:
            raise self.app.crash

    @property
    def session(self):
        return self.app.router.session

    @property
    def screen(self):
        return self.app.screen

    @property
    def table(self):
        """Return the table of the visible pane."""
        return self.app.router.main.pane.table

    @property
    def ids(self):
        return [self.table.key(row) for row in self.table.rows]

    @property
    def lines(self):
        async def render():
            screen = self.screen
            update = screen._compositor.render_update(full=True, screen_stack=self.app._background_screens)
            return ["".join(strip.text for strip in line) for line in update.strips]

        return self._runner.run(render())

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.lines) + "\n"

    @property
    def words(self):
        """Return the screen's text on one line, without frames or repeated spaces."""
        return " ".join(self.text.translate(dict.fromkeys(map(ord, "│▌▐"), " ")).split())

    def svg(self):
        async def export():
            return self.app.export_screenshot(title="dbos-tui")

        return self._runner.run(export())

    def send(self, *keys):
        """Send keys all at once, as when typing ahead, without waiting for the database."""

        async def post():
            for key in keys:
                self.app.post_message(_key_event(key))
            handled = asyncio.Event()
            self.app.call_later(handled.set)
            while not handled.is_set() and self.app.is_running and not self.app._exit:
                await asyncio.sleep(0.002)

        self._runner.run(post())
        return self

    def press(self, *keys):
        """Send keys one at a time, waiting for reads to finish after each."""
        for key in keys:
            self.send(key).settle()
        return self

    def type(self, text):
        return self.send(*text).settle()

    def paste(self, text):
        self.app.post_message(events.Paste(text))
        return self.send().settle()

    def filter(self, text):
        return self.send("/", "ctrl+u").paste(text).press("enter")

    def choose(self, words):
        """Run the first command in the palette that matches these words."""
        return self.send(":", *words).press("enter")

    def click(self, text, times=1):
        y, line = next((y, line) for y, line in enumerate(self.lines) if text in line)
        self._runner.run(self.pilot.click(offset=(line.index(text), y), times=times))
        return self.settle()

    def resize(self, width, height):
        self._runner.run(self.pilot.resize_terminal(width, height))
        return self.settle()

    def settle(self):
        """Wait until no read or action is under way, and the screen shows the results."""
        for _ in range(2):
            self.until(lambda: not self._is_busy(), "the reads to finish")
        return self

    def see(self, *texts):
        return self.until(lambda: all(text in self.words for text in texts), texts)

    def until(self, condition, what="the condition"):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            self._runner.run(self._drain())
            if self.app.crash:
                raise self.app.crash
            self._check_for_faults()
            if condition():
                return self
            assert time.monotonic() < deadline, f"waited in vain for {what}:\n{self.text}"
            self._runner.run(asyncio.sleep(0.01))

    def _check_for_faults(self):
        """Fail the test if a view met an unexpected error, which the application itself survives."""
        assert self.tolerates_faults or not (self.session and self.session.faults), "".join(
            self.session.faults
        )

    async def _drain(self):
        if self.app.is_running and not self.app._exit:
            await self.pilot.pause(0)

    def _is_busy(self):
        session = self.session
        return session and (session.busy or (session.writing and session.writing.thread.is_alive()))


def _key_event(key):
    from textual.keys import _character_to_key

    if key == "space":
        key = " "
    return events.Key(_character_to_key(key), key) if len(key) == 1 else events.Key(key, None)
