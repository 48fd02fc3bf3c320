"""How a key is declared and spelled. The key bar, the help and docs/keys.md all derive from bindings."""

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
    """`hint` is a word for the key bar, where the key appears if `show`."""
    return Binding(keys, action, hint, show=show, tooltip=explanation)


def spelled(name: str) -> str:
    character = None if name in ("space", "tab") else key_to_character(name)
    return _NAMES.get(name) or (character if character and character.isprintable() else name)
