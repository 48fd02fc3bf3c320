"""Lets a read take the beginning of a UUID for the whole. Actions never do."""

import re

from dbos_tui.db.queries.workflows.by_id import IDS_OFFERED, uuids_beginning_with
from dbos_tui.model.errors import NotFound
from dbos_tui.reads.inspector import Inspector

FEWEST_CHARS = 8
_UUID_SHAPE = "00000000-0000-0000-0000-000000000000"


def whole_id(inspector: Inspector, typed: str) -> str:
    """Return the one UUID that starts with `typed`, or else `typed` itself. Raise NotFound if several do."""
    is_beginning = _UUID_SHAPE.startswith(re.sub("[0-9a-fA-F]", "0", typed[: len(_UUID_SHAPE)]))
    if not (is_beginning and FEWEST_CHARS <= len(typed) < len(_UUID_SHAPE)):
        return typed
    ids = uuids_beginning_with(inspector.db, typed)
    if typed in ids or not ids:
        return typed
    if len(ids) > 1:
        some = ", ".join(ids[:IDS_OFFERED]) + " and more" * (len(ids) > IDS_OFFERED)
        raise NotFound(f"several workflow IDs begin with '{typed}': {some}")
    return ids[0]
