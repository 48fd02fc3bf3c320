"""Stored text as safe lines of a given width."""

import re

from rich.cells import chop_cells

from dbos_tui.text.safe import clip, safe, width_of

MOST_CELLS = 4_000


def wrapped(text: str, width: int, most: int = MOST_CELLS) -> list[str]:
    """Escape the text and wrap it to `width`, between words if possible. Text past `most` cells is cut."""
    text, width = clip(text, most), max(width, 2)
    if width_of(text) <= width:
        return [text]
    lines = [""]
    for word in re.findall(r" *[^ ]+", text):
        if width_of(lines[-1] + word) <= width:
            lines[-1] += word
        elif width_of(word) <= width:
            lines.append(word.lstrip(" "))
        else:
            lines[-1:] = chop_cells(lines[-1] + word, width)
    return lines


def sentence(text: str) -> str:
    """Return a message as an escaped sentence, with a capital letter and a full stop."""
    first = text.partition(" ")[0]
    text = text[:1].upper() + text[1:] if first.isalpha() else text
    return safe(text if text.endswith((".", "?", "!", "…")) else f"{text}.")
