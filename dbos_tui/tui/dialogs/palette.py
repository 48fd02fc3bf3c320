"""The command palette, which finds any action, key or setting by name."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from dbos_tui.model.times import span
from dbos_tui.tui import routes
from dbos_tui.tui.dialogs.profiles import profile_choices
from dbos_tui.tui.kit.keys import display_key
from dbos_tui.tui.kit.picker import Choice, Picker
from dbos_tui.tui.kit.themes import THEMES
from dbos_tui.tui.runtime.session import Session
from dbos_tui.tui.views import action_lookup
from dbos_tui.tui.views.screen import FullScreen

INTERVALS = (1, 2, 5, 15, 60)
_NOT_COMMANDS = ("move", "page", "jump", "open", "show('PALETTE", "leave", "panel")


def palette(screen: FullScreen) -> Picker:
    """Return a picker of the actions, keys and settings that are available on this screen."""
    return Picker("Commands", [*_actions(screen), *_keys(screen), *_settings(screen.session)])


def _actions(screen: FullScreen) -> Iterator[Choice]:
    selection = screen.selection()
    keyed = action_lookup.actions_with_keys(selection)
    for action in sorted(
        action_lookup.available_actions(selection), key=lambda action: action.noun != selection.noun
    ):
        key = display_key(action.key) if action.key and action in keyed else ""
        act = action_lookup.action_route(screen.session, action, selection)
        yield Choice(action.title, action.help, partial(screen.session.go, act), key)


def _keys(screen: FullScreen) -> Iterator[Choice]:
    offered = set()
    for name, (node, binding, _, _) in screen.active_bindings.items():
        if binding.action not in offered and not binding.action.startswith(_NOT_COMMANDS):
            offered.add(binding.action)
            run = partial(screen.app.call_later, screen.app.run_action, binding.action, node)
            label = binding.description[0].upper() + binding.description[1:]
            yield Choice(label, binding.tooltip, run, display_key(name))


def _settings(session: Session) -> Iterator[Choice]:
    """Yield choices for the saved filters, the profiles, the refresh interval and the theme."""

    def choose(title: str, choices: list[Choice]) -> None:
        session.shell.open(Picker(title, choices))

    for name, text in session.preferences.config.filters.items():
        yield Choice(f"Filter @{name}", text, partial(session.go, routes.ListWorkflows(text)))
    for choice in profile_choices(session.shell, session.preferences):
        yield replace(choice, label=f"Profile {choice.label}")
    intervals = [Choice(span(each * 1000), "", partial(_set_interval, session, each)) for each in INTERVALS]
    yield Choice("Refresh interval", "How often to read", partial(choose, "Refresh every", intervals))
    themes = [Choice(name, "", partial(_set_theme, session, name)) for name in THEMES]
    yield Choice("Theme", "Dark, light, the terminal's colours…", partial(choose, "Theme", themes))


def _set_interval(session: Session, seconds: int) -> None:
    session.preferences.interval, session.preferences.paused = seconds, False
    session.refresh()
    session.shell.redraw()


def _set_theme(session: Session, name: str) -> None:
    session.shell.theme = name
    session.preferences.remembered.set_theme(name)
    session.shell.redraw()
