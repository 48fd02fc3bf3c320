"""Chooses the styles for a row of a displayed payload."""

from functools import lru_cache

from dbos_tui.present.payloads.lines import RowKind

_ROW_STYLES = {
    RowKind.STRING: "string",
    RowKind.HEADLINE: "headline",
    RowKind.HEADING: "heading",
    RowKind.FRAME: "frame",
    RowKind.NOTE: "note",
}
STYLES = frozenset({"key", "number", "type", *_ROW_STYLES.values()})


@lru_cache(maxsize=1024)
def spans(kind: RowKind, text: str) -> tuple[tuple[int, int, str], ...]:
    """Return the start, end and style name of each part to highlight in a row of this kind."""
    if kind is not RowKind.CODE:
        return ((0, len(text), _ROW_STYLES[kind]),) if kind in _ROW_STYLES else ()
    from dbos_tui.tui.views.payload_lexer import token_spans  # Pygments is slow to load

    return token_spans(text)
