"""The columns that a user adds to the workflow list: `arg.order_id`, `attr.tenant`, `input` or `error`."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from dbos_tui.model.errors import UsageError

MOST_COLUMNS = 20
INPUT = "input"
ERROR = "error"


class FieldValue(NamedTuple):
    """What one added column holds for one workflow."""

    text: str = ""
    data: Any = None  # for JSON
    is_unread: bool = False  # `text` then says why


def checked_columns(names: Iterable[str]) -> tuple[str, ...]:
    """Return the column names without repeats. Raise UsageError for one that names no column."""
    chosen = tuple(dict.fromkeys(filter(None, map(str.strip, names))))
    if len(chosen) > MOST_COLUMNS:
        raise UsageError(f"a list takes at most {MOST_COLUMNS} added columns")
    for name in chosen:
        if name not in (INPUT, ERROR) and not re.fullmatch(r"(arg|attr)\..{1,500}", name, re.DOTALL):
            raise UsageError(f"'{name[:60]}' is not a column; write arg.PATH, attr.KEY, input or error")
    return chosen
