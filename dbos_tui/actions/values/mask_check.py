"""Detects masks in a typed value. One that was copied from a report or an agent's answer must not be
stored.
"""

from collections.abc import Iterator
from typing import Any

from dbos_tui.actions.draft import Draft
from dbos_tui.actions.values.comparing import Path
from dbos_tui.actions.values.describing import path_in_words
from dbos_tui.diagnosis.hazards.other_actions import masked_value
from dbos_tui.model.values import Value
from dbos_tui.model.words import listed
from dbos_tui.payloads.tree import values_in
from dbos_tui.present.payloads.shapes import placeholder_in


def check_unmasked(draft: Draft, data: Any, stored: Value) -> None:
    """Record a hazard if the data holds a masked secret's placeholder that the stored value does not.

    The keys of `data` are `args` and `kwargs`, or `result`.
    """
    own = {each for each in values_in(stored) if isinstance(each, str) and placeholder_in(each)}
    if places := {path_in_words(path): text for path, text in _masked_parts(data, ()) if text not in own}:
        draft.check(masked_value(str(placeholder_in(next(iter(places.values())))), listed(list(places), 3)))


def _masked_parts(data: Any, path: Path) -> Iterator[tuple[Path, str]]:
    """Yield the path and text of each string in the data that holds a mask."""
    if isinstance(data, str) and placeholder_in(data):
        yield path, data
    elif isinstance(data, dict | list):
        for key, item in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _masked_parts(item, (*path, key))
