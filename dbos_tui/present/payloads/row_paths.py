"""Turns the value on one row of a laid-out payload into a filter or a column."""

from itertools import islice

from dbos_tui.model.filters import quote
from dbos_tui.model.list_columns import ERROR, INPUT
from dbos_tui.model.stored import Slot
from dbos_tui.model.values import Call, Error, Payload, Value
from dbos_tui.payloads.fields import members, plain_text
from dbos_tui.payloads.tree import BRANCHES
from dbos_tui.present.payloads.lines import PayloadLines, RowKind

LONGEST_VALUE = 2_000


def filter_for_row(sheet: PayloadLines, row: int, payload: Payload) -> str | None:
    """Return a filter for the workflows that hold this row's value, or None if it is no single value."""
    value = sheet.values[row]
    if isinstance(value, Call) and len(value.args) == 1:  # an enum member
        value = value.args[0]
    if isinstance(value, Error):
        value = value.message or value.type
    if type(value) in BRANCHES or sheet.kind(row) is RowKind.FRAME:
        return None
    text = plain_text(value)
    path = path_of_row(sheet, row, payload.value) if payload.stored.slot is Slot.INPUT else None
    return (
        None
        if len(text) > LONGEST_VALUE
        else f"arg:{quote(f'{path}={text}')}"
        if path
        else f"value:{quote(text)}"
    )


def column_for_row(sheet: PayloadLines, row: int, payload: Payload) -> str | None:
    """Return the workflow list column, such as `arg.order.id`, that shows this row of an input or an
    error.
    """
    if payload.stored.slot is Slot.ERROR:
        return ERROR
    path = path_of_row(sheet, row, payload.value)
    return None if path is None else f"arg.{path}" if path else INPUT


def path_of_row(sheet: PayloadLines, row: int, root: Value) -> str | None:
    """Return the path within `root` of the value on this row, such as `order.id`, or None if it has none.

    The path is empty for an object that is an input's first argument.
    """
    lineage = [row]
    while (parent := sheet.parent(lineage[-1])) >= 0:
        lineage.append(parent)
    path, value, first = "", root, 0
    for own in reversed(lineage):
        if value is sheet.values[row] and first:  # the row is a closing bracket, or a line of a long text
            break
        member = next(islice(members(path, value), _place_among_siblings(sheet, first, own), None), None)
        if member is None:
            return None
        (path, value), first = member, own + 1
    return path if value is sheet.values[row] else None


def _place_among_siblings(sheet: PayloadLines, first: int, row: int) -> int:
    """Return how many values come before the one on `row`, in a container whose first row is `first`."""
    place = -1
    while first <= row:
        place += sheet.kind(first) is not RowKind.STRING
        first = sheet.end(first) + 1
    return max(place, 0)
