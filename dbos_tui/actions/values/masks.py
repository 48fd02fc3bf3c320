"""Reports and agents' answers mask secrets, and a value copied from one must not be stored as it stands."""

from collections.abc import Iterator
from typing import Any

from dbos_tui.actions.draft import Draft, Objection
from dbos_tui.actions.values.comparing import Path
from dbos_tui.actions.values.describing import place
from dbos_tui.model.values import Value
from dbos_tui.model.words import listed
from dbos_tui.payloads.secrets import MASK
from dbos_tui.payloads.tree import values_in


def check_unmasked(draft: Draft, data: Any, stored: Value, *, forced: bool) -> None:
    """`data` has the roots of a `Path` as its keys. Text that is already stored so is no mask."""
    own = {each for each in values_in(stored) if isinstance(each, str) and MASK in each}
    if places := [place(path) for path, text in _masked_parts(data, ()) if text not in own]:
        found = f"{MASK} stands for a hidden value in {listed(places, 3)}"
        if not forced:
            raise Objection(f"{found}: give the real one, which workflow get shows, or --force stores it so")
        draft.warnings.append(f"Forced: {found}, and is stored as that text.")


def _masked_parts(data: Any, path: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(data, str) and MASK in data:
        yield path, data
    elif isinstance(data, dict | list):
        for key, item in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _masked_parts(item, (*path, key))
