"""Declares and displays key bindings. The key bar, the help and docs/keys.md all derive from them."""

from textual.binding import Binding
from textual.keys import key_to_character

_NAMES = {
    "escape": "esc",
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "slash": "/",
    "plus": "+",
    "minus": "-",
    "pagedown": "pgdn",
    "pageup": "pgup",
}


def key(keys: str, action: str, hint: str, explanation: str, *, show: bool = False) -> Binding:
    """Return a key binding. `hint` is its word in the key bar, if `show`; `explanation` is its help text."""
    return Binding(keys, action, hint, show=show, tooltip=explanation)


def display_key(name: str) -> str:
    """Return a Textual key name as users see it, such as "/" for "slash"."""
    character = None if name in ("space", "tab") else key_to_character(name)
    return _NAMES.get(name) or (character if character and character.isprintable() else name)
