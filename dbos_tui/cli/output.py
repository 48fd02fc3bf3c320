"""Printing: tables for people and JSON for programs on stdout, messages on stderr."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import compress, islice
from typing import TextIO

from dbos_tui.text.columns import GAP, Clock, Column, RowT, natural_widths
from dbos_tui.text.safe import clip, clip_middle, pad, safe, safe_block, width_of

# A table streams, so it is measured this many rows at a time.
MEASURED_ROWS = 1_000
WIDEST_NAME = 100
WIDEST_ID = 300
CLEAR_LINE = "\r\x1b[K"


def say(message: str, *quoted: str) -> None:
    """Print a message on stderr, escaped, with any `quoted` lines under it."""
    with suppress(OSError):  # the message matters more than output that cannot be written
        sys.stdout.flush()
    try:
        print(f"dbos-tui: {safe(message)}", *map(safe, quoted), sep="\n  | ", file=sys.stderr)
    except OSError:
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Redirect a broken stream to the null device, so that Python's flush at exit does not fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def print_raw(chunks: Iterable[str]) -> None:
    """Write stored text to stdout as UTF-8, unchanged. On a terminal, control characters are escaped."""
    for chunk in chunks:
        if sys.stdout.isatty():
            sys.stdout.write(safe_block(chunk))
        else:
            sys.stdout.buffer.write(chunk.encode())
        sys.stdout.flush()


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def print_json_array(documents: Iterable[object]) -> None:
    """Print a JSON array with one element on each line, as the elements arrive."""
    separator = "[\n  "
    for document in documents:
        sys.stdout.write(separator + json.dumps(document))
        separator = ",\n  "
    print("\n]" if separator[0] == "," else "[]")


def print_table(
    columns: Sequence[Column[RowT]],
    rows: Iterable[RowT],
    clock: Clock,
    empty: str,
    *,
    one_by_one: bool = False,
) -> int:
    """Print rows as an aligned table and return their count. With no rows, print `empty` on stderr."""
    rows, at_once = iter(rows), 1 if one_by_one else MEASURED_ROWS
    batch = list(islice(rows, at_once))
    if not batch:
        if empty:
            say(empty)
        return 0
    if len(batch) < at_once:  # with more to come, an empty column may yet fill
        columns = list(compress(columns, natural_widths(columns, batch, clock)))
    lines, widths, printed = [[column.title for column in columns]], [0] * len(columns), 0
    while batch:
        lines += ([_cell_text(column, row, clock) for column in columns] for row in batch)
        widths = [max(width, *map(width_of, texts)) for width, *texts in zip(widths, *lines, strict=True)]
        for line in lines:
            padded = (pad(text, w, right=c.right) for c, text, w in zip(columns, line, widths, strict=True))
            print((" " * GAP).join(padded).rstrip())
        printed += len(batch)
        lines, batch = [], list(islice(rows, at_once))
    return printed


def _cell_text(column: Column[RowT], row: RowT, clock: Clock) -> str:
    """Return a cell's clipped text. Names and IDs get more room than in the TUI, to be copied whole."""
    text = column.cell(row, clock).text
    if column.keep_end:
        return clip_middle(text, WIDEST_ID)
    return clip(text, column.most if column.drop_priority > 3 else max(column.most, WIDEST_NAME))


@contextmanager
def progress(text: str, *, shown: bool) -> Iterator[None]:
    """Show a progress line on a terminal for the duration of the block."""
    shown = shown and bool(text) and sys.stderr.isatty()
    try:
        sys.stdout.flush()
        if shown:
            print(f"{safe(text)}; Ctrl+C stops", end="", file=sys.stderr, flush=True)
        try:
            yield
        finally:
            if shown:
                print(CLEAR_LINE, end="", file=sys.stderr, flush=True)
    except KeyboardInterrupt:
        say(f"stopped: {text or 'nothing was searched'}")
        raise
