"""Rewrites the advice in shared texts for the TUI, where there is no command line to add a flag to."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the actions are imported after the first rows
    from dbos_tui.actions.declaration import ActionParam

_FLAG = re.compile(r"(?<![^ (])--([a-z][a-z-]*)")

# Advice that no field's label can stand in for.
_PHRASES = {
    "add --executor-gone": "tick “Executor is gone”",
    "a retry with --step": "a retry from step",
    "--step runs a step again": "“From step” runs a step again",
    "--step recv waits": "from the step recv, it waits",
    "choose with --app": "press Esc, and choose the application with a",
    ", such as --concurrency 10 or --rate-limit 100/60": "",
    "leave --filter out": "clear it",
    "(--unclaimed takes them)": "(“Unclaimed too” takes them)",
    "`failures --limit`": "M",
    "--limit reads further": "M in Problems reads further",
    "; --limit 0 lists all": "",
    "`app list --scan` finds them all": "S in Applications finds them all",
    "--all lists them": "A lists them",
    "--python names": "python in the profile names",
    "so use workflow retry": "so retry it instead",
    "workflow delay changes when": "w changes when",
    "run this again": "try again",
    "`app versions` lists them": "1 lists them under each application",
    "; `problems` checks those": "; Problems checks those",
    "so `problems` compares": "so Problems compares",
    "`queue resume` clears this": "“Resume queue” clears this",
    "; `object list` shows them": "",
    "as `failures` names it": "as Problems names it",
    "; `failures` lists them": "; Problems lists them",
    "--children adds them": "“With its children” adds them",
    "--force replaces it": "tick “Overwrite the file if it exists” to replace it",
}
_PHRASE = re.compile("|".join(map(re.escape, _PHRASES)))


def without_flags(text: str, params: Iterable["ActionParam"] = ()) -> str:
    """Return the text with keys and the labels of these parameters in place of command-line flags."""
    labels = {param.name: f"“{param.label}”" for param in params if param.label}
    text = _PHRASE.sub(lambda phrase: _PHRASES[phrase[0]], text)
    return _FLAG.sub(lambda flag: labels.get(flag[1], flag[0]), text)


def flags_in(text: str) -> set[str]:
    """Return the names of the command-line flags that a text mentions."""
    return set(_FLAG.findall(text))
