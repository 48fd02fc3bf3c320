"""Lays a payload out in rows: values as indented notation, errors as a traceback for people."""

import re
from collections.abc import Callable, Iterator

from dbos_tui.model.values import Arguments, Error, Pairs, Payload, Value
from dbos_tui.payloads.errors import own_message, unwrapped
from dbos_tui.payloads.limits import MAX_BYTES
from dbos_tui.payloads.notation import atom, inline, named, parts, quote, titled
from dbos_tui.payloads.tree import BRANCHES, children
from dbos_tui.present.payloads.lines import MAX_ROWS, PayloadLines, RowKind, TooManyLines

NO_ARGUMENTS = "no arguments"
TEXT_FENCE = '"""'
_ID_OR_TIME = re.compile(r"[0-9a-f-]{12,}|\d\d:\d\d:[\d.]+")
_INLINE_CHARS = 48
_INLINE_ITEMS = 8
_CODE = int(RowKind.CODE)


def decoded_lines(payload: Payload, *, fenced: bool = True) -> PayloadLines:
    """Lay out a decoded payload as rows. If `fenced`, multi-line strings are shown between triple quotes."""
    return _build_lines(lambda sheet: _root(sheet, payload.value), fenced)


def raw_lines(payload: Payload, notes: list[str]) -> PayloadLines:
    """Lay out a payload's stored text as rows, after the notes."""
    text = payload.stored.text

    def fill(sheet: PayloadLines) -> None:
        for note in notes:
            sheet.add(RowKind.NOTE, note, text)
        for line in _lines(text[:MAX_BYTES]):
            sheet.add(RowKind.TEXT, line, text)
        if not payload.stored.whole or len(text) > MAX_BYTES:
            sheet.add(RowKind.NOTE, "…", text)

    return _build_lines(fill, source=text)


def message_lines(text: str) -> PayloadLines:
    """Lay out a message to show in place of a payload."""
    return _build_lines(lambda sheet: _block(sheet, RowKind.NOTE, text, ""))


def _build_lines(
    fill: Callable[[PayloadLines], None], fenced: bool = False, source: str = ""
) -> PayloadLines:
    """Return the rows that `fill` adds, sealed, and cut with a note if there are too many."""
    sheet = PayloadLines(fenced)
    try:
        fill(sheet)
    except TooManyLines:
        sheet.add(RowKind.NOTE, f"… cut after {MAX_ROWS:,} lines. Save the stored text to see it all.", "")
    sheet.seal(source)
    return sheet


def _lines(text: str) -> Iterator[str]:
    start = 0
    while (end := text.find("\n", start)) >= 0:
        yield text[start:end]
        start = end + 1
    yield text[start:]


def _block(sheet: PayloadLines, kind: RowKind, text: str, value: Value) -> None:
    for line in _lines(text.replace("\t", "    ")):
        sheet.add(kind, line, value)


def _root(sheet: PayloadLines, value: Value) -> None:
    if isinstance(value, Arguments):
        for position, argument in enumerate(value.args, 1):
            _value(sheet, f"arg {position}: ", argument)
        _fields(sheet, value.kwargs)
        if not len(sheet):
            sheet.add(RowKind.NOTE, NO_ARGUMENTS, value)
    elif isinstance(value, Error) and value.retries:
        inner = unwrapped(value)
        _block(sheet, RowKind.HEADLINE, titled(inner.type, inner.message), inner)
        sheet.add(RowKind.NOTE, after_attempts(value), inner)
        _details(sheet, inner)
        _error(sheet, "raised as ", value, folded=_attempts_are_alike(value))
    elif isinstance(value, Error):
        _block(sheet, RowKind.HEADLINE, titled(value.type, value.message), value)
        _details(sheet, value)
    else:
        _value(sheet, "", value)


def after_attempts(wrapper: Error) -> str:
    return f"after {len(wrapper.errors)} attempt{'' if len(wrapper.errors) == 1 else 's'}"


def _attempts_are_alike(wrapper: Error) -> bool:
    """Return whether the attempts differ at most in request IDs and times."""
    return len({(each.type, _ID_OR_TIME.sub("", each.message)) for each in wrapper.errors}) == 1


def _fields(sheet: PayloadLines, fields: dict[str, Value]) -> None:
    for label, item in named(fields):
        _value(sheet, label, item)


def _value(sheet: PayloadLines, label: str, value: Value, comma: str = "") -> None:
    if type(value) is dict and value:
        _object(sheet, label, value, comma)
    elif type(value) in BRANCHES:
        _branch(sheet, label, value, comma)
    elif sheet.fenced and _has_lines(value):
        sheet.add(_CODE, label + TEXT_FENCE, value)
        sheet.open()
        _block(sheet, RowKind.TEXT, str(value), value)
        sheet.close(TEXT_FENCE + comma, value)
    else:
        sheet.add(_CODE, label + atom(value) + comma, value)


def _object(sheet: PayloadLines, label: str, fields: dict[str, Value], comma: str) -> None:
    """Add a dictionary's rows. This is a fast path of `_branch`, since most rows of a large payload are
    these.
    """
    add, left = sheet.add, len(fields)
    add(_CODE, label + "{", fields)
    sheet.open()
    for key, item in fields.items():
        left -= 1
        end = "," if left else ""
        if type(item) is str and "\n" not in item:
            add(_CODE, f"{quote(key)}: {quote(item)}{end}", item)
        elif type(item) is int:
            add(_CODE, f"{quote(key)}: {item}{end}", item)
        elif type(item) in (bool, float):
            add(_CODE, f"{quote(key)}: {atom(item)}{end}", item)
        else:
            _value(sheet, f"{quote(key)}: ", item, end)
    sheet.close("}" + comma, fields)


def _branch(sheet: PayloadLines, label: str, value: Value, comma: str) -> None:
    if isinstance(value, Error):
        _error(sheet, label, value)
    elif short := _short_form(value, sheet.fenced):
        sheet.add(_CODE, label + short + comma, value)
    else:
        opening, entries, closing = parts(value)
        last = len(value.pairs if isinstance(value, Pairs) else children(value))
        sheet.add(_CODE, label + opening, value)
        sheet.open()
        for position, (inner_label, item) in enumerate(entries, 1):
            _value(sheet, inner_label, item, "," if position < last else "")
        sheet.close(closing + comma, value)


def _short_form(value: Value, fenced: bool) -> str | None:
    """Return a container on one line if it is empty or a few small values, or else None.

    Named values always get a row each, so that they can be found and copied.
    """
    items = children(value)
    if not items:
        opening, _, closing = parts(value)
        return opening + closing
    if not isinstance(items, list) or isinstance(value, Pairs) or len(items) > _INLINE_ITEMS:
        return None
    if not BRANCHES.isdisjoint(map(type, items)) or (fenced and any(map(_has_lines, items))):
        return None
    text = f"[{', '.join(map(atom, items))}]" if type(value) is list else inline(value, _INLINE_CHARS)
    return text if len(text) <= _INLINE_CHARS else None


def _has_lines(value: Value) -> bool:
    """Return whether a value is a string of several lines. A final newline does not count."""
    return type(value) is str and 0 <= value.find("\n") < len(value) - 1


def _error(sheet: PayloadLines, label: str, error: Error, *, folded: bool = False) -> None:
    _block(sheet, RowKind.HEADING, label + titled(error.type, own_message(error)), error)
    sheet.open(folded=folded)
    # An inner error's stack would push the rest of the outer one off the screen.
    _details(sheet, error, fold_stack=True)
    sheet.close()


def _details(sheet: PayloadLines, error: Error, *, fold_stack: bool = False) -> None:
    """Add the rows of an error's cause, inner errors, attributes and stack."""
    if error.cause:
        _error(sheet, "caused by ", error.cause)
    if error.retries and error.errors[1:] and all(each == error.errors[0] for each in error.errors):
        _error(sheet, f"{len(error.errors):,} times: ", error.errors[0])
    else:
        for position, member in enumerate(error.errors, 1):
            _error(sheet, f"{'attempt' if error.retries else 'error'} {position}: ", member)
    _fields(sheet, error.attributes)
    if error.stack:
        sheet.add(RowKind.HEADING, "stack", "\n".join(error.stack))
        sheet.open(folded=fold_stack)
        for frame in error.stack:
            sheet.add(RowKind.FRAME, frame, frame)
        sheet.close()
