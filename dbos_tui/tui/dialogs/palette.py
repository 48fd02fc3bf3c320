"""Everything that can be done from here, by name."""

from collections.abc import Iterator
from functools import partial

from dbos_tui.model.filters import Filter
from dbos_tui.model.times import span
from dbos_tui.tui import acting
from dbos_tui.tui.dialogs.picker import Choice, Picker
from dbos_tui.tui.dialogs.profiles import describe, switch_to
from dbos_tui.tui.keys import spelled
from dbos_tui.tui.navigation import Navigator
from dbos_tui.tui.screens.base import FullScreen
from dbos_tui.tui.themes import THEMES

INTERVALS = (1, 2, 5, 15, 60)
_NOT_COMMANDS = ("move", "page", "jump", "open", "palette", "back", "app.focus")


def open_palette(screen: FullScreen) -> None:
    go = screen.session.go
    go.open(Picker("Commands", [*_actions(screen), *_keys(screen), *_settings(go)]))


def _actions(screen: FullScreen) -> Iterator[Choice]:
    selection = screen.selection()
    keyed = acting.keyed(selection)
    for action in sorted(acting.possible(selection), key=lambda action: action.noun != selection.noun):
        key = spelled(action.key) if action.key and action in keyed else ""
        yield Choice(action.title, action.help, partial(acting.start, screen.session, action, selection), key)


def _keys(screen: FullScreen) -> Iterator[Choice]:
    offered = set()
    for name, (node, binding, _, _) in screen.active_bindings.items():
        if binding.action not in offered and not binding.action.startswith(_NOT_COMMANDS):
            offered.add(binding.action)
            run = partial(screen.app.call_later, screen.app.run_action, binding.action, node)
            label = binding.description[0].upper() + binding.description[1:]
            yield Choice(label, binding.tooltip, run, spelled(name))


def _settings(go: Navigator) -> Iterator[Choice]:
    config = go.preferences.config
    for name, text in config.filters.items():
        yield Choice(f"Filter @{name}", text, partial(go.workflows, text))
    for name, profile in config.profiles.items():
        yield Choice(f"Profile {name}", describe(go, profile), partial(switch_to, go, name, Filter()))
    intervals = [Choice(span(each * 1000), "", partial(_set_interval, go, each)) for each in INTERVALS]
    yield Choice("Refresh interval", "How often to read", partial(_choose, go, "Refresh every", intervals))
    themes = [Choice(name, "", partial(_set_theme, go, name)) for name in THEMES]
    yield Choice("Theme", "Dark, light, the terminal's colours…", partial(_choose, go, "Theme", themes))


def _choose(go: Navigator, title: str, choices: list[Choice]) -> None:
    go.open(Picker(title, choices))


def _set_interval(go: Navigator, seconds: int) -> None:
    go.preferences.interval, go.preferences.paused = seconds, False
    go.main.session.refresh()
    go.redraw()


def _set_theme(go: Navigator, name: str) -> None:
    go.app.theme = name
    go.preferences.remembered.set_theme(name)
    go.redraw()
