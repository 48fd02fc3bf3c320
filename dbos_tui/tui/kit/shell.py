"""The base application class, with in-order key handling and notifications."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any, cast

from textual import events
from textual.app import App
from textual.await_complete import AwaitComplete
from textual.screen import Screen
from textual.widget import Widget

from dbos_tui.text.safe import clip
from dbos_tui.text.wrapping import sentence
from dbos_tui.tui.kit.field import TakesText

TOAST_CELLS = 400
WARNING_SECONDS = 8


class Route:
    """The base of navigation requests. A route says where to go, and the router picks the screen."""


class Shell(App[None], inherit_bindings=False):
    """An application that finishes handling each key before the next, so that typing ahead works."""

    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    AUTO_FOCUS = None
    NOTIFICATION_TIMEOUT = 4

    def __init__(self, *, ansi_color: bool | None) -> None:
        super().__init__(ansi_color=ansi_color)
        self.mounting: list[Awaitable[object]] = []  # the next key waits for these
        self.set_aside: set[Screen[None]] = set()  # closed, but kept to be opened again
        self.animation_level = "none"
        self._styled_with: dict[str, str] = {}  # the theme's variables

    def on_load(self) -> None:
        # From Python 3.12 Textual starts tasks eagerly. A widget then mounts before its screen is on the
        # stack, passes for closed, and never starts its reads.
        asyncio.get_running_loop().set_task_factory(None)
        self._styled_with = self.get_css_variables()
        self.stylesheet.set_variables(self._styled_with)

    def refresh_css(self, animate: bool = True) -> None:
        """Restyle if the theme has changed. Textual would also parse every style again on starting."""
        if (variables := self.get_css_variables()) != self._styled_with:
            self._styled_with = variables
            super().refresh_css(animate)

    def go(self, route: Route) -> None:
        """Follow a route. This is a direct call, so it takes effect before the next key is handled."""
        raise NotImplementedError

    def open(self, screen: Screen[None]) -> None:
        """Push a screen. The next key waits until it is mounted."""
        self.clear_notifications()
        self.mounting.append(self.push_screen(screen))

    def is_screen_installed(self, screen: Screen[Any] | str) -> bool:
        """Tell Textual not to destroy a screen that is set aside when it closes."""
        return screen in self.set_aside or super().is_screen_installed(screen)

    def pop_screen(self) -> AwaitComplete:
        # This cache of Textual's is keyed by widget, and would keep the lines of about 80 closed screens.
        with suppress(AttributeError):  # it is private, and a later release may not have it
            self.screen._styles_cache.get_inner_outer.cache_clear()
        return super().pop_screen()

    def redraw(self) -> None:
        """Call `redraw` on every widget that has it, after a change to shared state."""
        for screen in (*self.screen_stack, *self.set_aside):
            for widget in screen.walk_children(with_self=True):
                if redraw := getattr(widget, "redraw", None):
                    redraw()

    def say(self, text: str) -> None:
        """Show a notification, replacing any earlier one."""
        self.clear_notifications()
        self.notify(clip(text, TOAST_CELLS), markup=False)

    def warn(self, text: str) -> None:
        """Show a warning notification, replacing any earlier one."""
        self.clear_notifications()
        self.notify(
            clip(sentence(text), TOAST_CELLS), severity="warning", timeout=WARNING_SECONDS, markup=False
        )

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste):
            while self.mounting:
                await self.mounting.pop(0)
        if isinstance(event, events.Key):
            await self.press_key(event.key, event.character if event.is_printable else None)
        elif isinstance(event, events.Paste):
            if isinstance(self.focused, TakesText):
                self.focused.write(event.text.strip("\r\n"))
        else:
            await super().on_event(event)

    async def press_key(self, key: str, character: str | None = None) -> None:
        """Handle a key: as text for the focused field, else as a binding, else as an action's key."""
        screen = self.screen
        if key == "ctrl+c":
            await self.action_quit()
        elif character and isinstance(screen.focused, TakesText):
            screen.focused.write(character)
        elif active := screen.active_bindings.get(key):
            await self.run_action(active.binding.action, active.node)
        elif act_on_key := getattr(screen, "act_on_key", None):
            act_on_key(key)


def shell_of(widget: Widget) -> Shell:
    """Return the widget's application, typed as a Shell."""
    return cast(Shell, widget.app)
