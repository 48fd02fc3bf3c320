"""Printing: tables for people and JSON for programs on stdout, messages on stderr."""

import json
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, islice

from dbos_tui.present.columns import GAP, Clock, Column, RowT, natural_widths
from dbos_tui.present.text import clip, pad, safe, safe_block, width_of

# A table streams, so its widths come from this many rows.
MEASURED_ROWS = 1_000
WIDEST_CELL = 300


def say(message: str) -> None:
    with suppress(OSError):  # the message matters more than output that cannot be written
        sys.stdout.flush()
    print(f"dbos-tui: {safe(message)}", file=sys.stderr)


def print_raw(chunks: Iterable[str]) -> None:
    """Stored text byte for byte, whatever the locale, except to a terminal."""
    for chunk in chunks:
        if sys.stdout.isatty():
            sys.stdout.write(safe_block(chunk))
        else:
            sys.stdout.buffer.write(chunk.encode())


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def print_json_array(documents: Iterable[object]) -> None:
    """One element to a line, written as it arrives."""
    separator = "[\n  "
    for document in documents:
        sys.stdout.write(separator + json.dumps(document))
        separator = ",\n  "
    print("\n]" if separator[0] == "," else "[]")


def print_table(columns: Sequence[Column[RowT]], rows: Iterable[RowT], clock: Clock, empty: str) -> int:
    """Returns the number of rows, and says `empty` for none. IDs are never cut: commands need them."""
    rows = iter(rows)
    first = list(islice(rows, MEASURED_ROWS))
    if not first:
        say(empty)
        return 0
    wanted = [
        column for column, width in zip(columns, natural_widths(columns, first, clock), strict=True) if width
    ]

    def cells(row: RowT) -> list[str]:
        return [
            safe(text) if column.keep_end else clip(text, column.most if column.yields > 3 else WIDEST_CELL)
            for column in wanted
            for text in [column.cell(row, clock).text]
        ]

    lines = [[column.title for column in wanted], *map(cells, first)]
    widths = [min(max(map(width_of, column)), WIDEST_CELL) for column in zip(*lines, strict=True)]
    printed = 0
    for line in chain(lines, map(cells, rows)):
        padded = (pad(text, w, right=c.right) for c, text, w in zip(wanted, line, widths, strict=True))
        print((" " * GAP).join(padded).rstrip())
        printed += 1
    return printed - 1


def fact_lines(facts: Iterable[tuple[str, str]], indent: str = "") -> list[str]:
    pairs = [(safe(label), safe(text)) for label, text in facts]
    width = max((width_of(label) for label, _ in pairs), default=0)
    return [f"{indent}{pad(label, width)}  {text}" for label, text in pairs]
