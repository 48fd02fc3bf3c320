"""Stored text made harmless for a terminal, and fitted to columns."""

from rich.cells import cell_len, set_cell_size

_C1_AND_DELETE = range(0x7F, 0xA0)
_BIDI_AND_SEPARATORS = (0x061C, 0x200E, 0x200F, *range(0x2028, 0x202F), *range(0x2066, 0x206A))
_INVISIBLE = (0x00AD, 0x200B, 0x2060, 0xFEFF)
_SURROGATES = range(0xD800, 0xE000)

_ONE_LINE = {
    **{code: f"\\x{code:02x}" for code in (*range(0x20), *_C1_AND_DELETE)},
    **{code: f"\\u{code:04x}" for code in (*_BIDI_AND_SEPARATORS, *_INVISIBLE, *_SURROGATES)},
    ord("\n"): "\\n",
    ord("\r"): "\\r",
    ord("\t"): "\\t",
}
_MANY_LINES = {**_ONE_LINE, ord("\n"): "\n", ord("\t"): "    "}


def safe(text: str) -> str:
    """Return the text as one line, with control, bidi and surrogate characters escaped."""
    return text if text.isprintable() else text.translate(_ONE_LINE)


def safe_block(text: str) -> str:
    """Return the text with control, bidi and surrogate characters escaped, keeping its line breaks."""
    return text.translate(_MANY_LINES)


def width_of(text: str) -> int:
    """Return the number of terminal cells that the text takes."""
    return len(text) if text.isascii() else cell_len(text)


def clip(text: str, width: int) -> str:
    """Return the text escaped and cut to `width` cells, ending in … if it was cut."""
    if len(text) <= width and text.isascii() and text.isprintable():
        return text
    if width <= 0:
        return ""
    # Combining marks take no cell, so keep a margin before cutting by characters.
    shown = safe(text[: 4 * width + 1])
    if width_of(shown) <= width and len(text) <= 4 * width:
        return shown
    return set_cell_size(shown, min(width - 1, width_of(shown))) + "…"


def clip_middle(text: str, width: int) -> str:
    """Return the text escaped and cut in the middle to `width` cells. Related IDs differ at the end."""
    if width < 8:
        return clip(text, width)
    shown = safe(text if len(text) <= 8 * width else text[: 4 * width] + text[-4 * width :])
    if width_of(shown) <= width:
        return shown
    tail = shown[-(width // 2) :]
    while width_of(tail) > width // 2:
        tail = tail[1:]
    return clip(shown, width - width_of(tail)) + tail


def pad(text: str, width: int, *, right: bool = False) -> str:
    """Pad already clipped text with spaces to `width` cells."""
    fill = " " * (width - width_of(text))
    return fill + text if right else text + fill
