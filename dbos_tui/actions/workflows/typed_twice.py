"""Recognises a fork or retry with `--step`, `--input` or `--result` that this account has already made.

Those options lift the hazard `duplicate`, so without this a command that is typed twice would run twice.
"""

import hashlib
from collections import defaultdict
from collections.abc import Mapping

from dbos_tui.actions.declaration import Request
from dbos_tui.actions.draft import option_text
from dbos_tui.reads.action_log import newest_entries

_KEY = "choice"


def choice_for_log(request: Request) -> dict[str, str]:
    """Return the log field that identifies the request's step, input and result; none if it gives none."""
    chosen = [option_text(request, name) for name in ("step", "input", "result")]
    # Too short to confirm a guess at a secret in the input. A collision only skips a target.
    return {_KEY: hashlib.sha256(ascii(chosen).encode()).hexdigest()[:4]} if any(chosen) else {}


def forks_from_same_choice(request: Request) -> Mapping[str, set[str]]:
    """Return, by original, the logged forks that were made with the request's step, input and result."""
    forks: dict[str, set[str]] = defaultdict(set)
    if request.named and request.database and (choice := choice_for_log(request)):
        for entry in newest_entries():
            if entry.logged.get(_KEY) == choice[_KEY] and entry.is_about(request.database):
                for result in entry.results:
                    forks[result.target].update(filter(None, [result.new_workflow_id]))
    return forks
