"""A stored value under a heading, for the command line."""

from collections.abc import Iterator

from dbos_tui import payloads
from dbos_tui.model.stored import Stored
from dbos_tui.present.payloads.rendering import as_text, caption
from dbos_tui.text.safe import safe


def stored_section(title: str, stored: Stored) -> Iterator[str]:
    """Yield safe lines: the title with the value's format, and then the value, indented."""
    payload = payloads.decode(stored)
    yield f"\n{safe(title)}  ({caption(payload)})"
    yield from (f"  {line}" for line in as_text(payload).split("\n"))
    if not stored.whole:
        yield "  (only the beginning: --full reads it whole)"
