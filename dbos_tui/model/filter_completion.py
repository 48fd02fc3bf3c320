"""Completions for a partly typed filter."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dbos_tui.model.filters import KEYS, KINDS, STATUS_WORDS, TIME_KEYS, quote

SAVED = "@"  # the key in `known` for the names of saved filters
_TIMES = ("15m", "1h", "24h", "7d")
_FIXED_VALUES = {
    "status": tuple(STATUS_WORDS),
    "is": KINDS,
    "took": (">1s", ">10s", ">1m", ">1h", "<100ms"),
    **dict.fromkeys(TIME_KEYS, _TIMES),
}
_EARLIER_VALUES = r'(?:(?:"(?:\\.|[^"\\])*"|[^\s,"]*),)*'
_LAST_TERM = re.compile(rf'(?:^|\s)-?(?:(?P<key>[A-Za-z-]+):{_EARLIER_VALUES})?(?P<typed>"[^"]*|[^\s,"]*)$')
_ONE_WORD = re.compile(r"\s*(\w[\w.@/+*-]*)\s*")


@dataclass(frozen=True, slots=True)
class Completion:
    label: str
    hint: str
    text: str  # the whole filter once this is accepted


def complete(text: str, known: Mapping[str, Sequence[str]]) -> list[Completion]:
    """Return the completions of a filter's last term. `known` holds the values seen so far, by key."""
    found = _complete_last_term(text, known)
    word = _ONE_WORD.fullmatch(text)
    if word and (text[-1].isspace() or not found):
        return [Completion(f"value:{word[1]}", "find it among the stored values", f"value:{word[1]}"), *found]
    return found


def _complete_last_term(text: str, known: Mapping[str, Sequence[str]]) -> list[Completion]:
    term = _LAST_TERM.search(text, max(len(text) - 500, 0))
    if not term:
        return []
    before, typed = text[: term.start("typed")], term["typed"].lstrip('"').lower()
    if term["key"] is None and typed.startswith("@"):
        names = [f"@{name}" for name in known.get(SAVED, ()) if f"@{name}".lower().startswith(typed)]
        return [Completion(name, "a saved filter", f"{before}{name} ") for name in names]
    if term["key"] is None:
        return [Completion(f"{k}:", hint, f"{before}{k}:") for k, hint in KEYS.items() if k.startswith(typed)]
    key = term["key"].lower()
    values = [value for value in _FIXED_VALUES.get(key) or known.get(key, ()) if typed in value.lower()]
    values.sort(key=lambda value: not value.lower().startswith(typed))
    spell = str if key in _FIXED_VALUES else quote
    return [Completion(value, "", f"{before}{spell(value)} ") for value in values]
