"""Text search inside decoded payloads."""

from collections.abc import Iterator

from dbos_tui.model.values import Arguments, Call, Error, Items, Payload, Record, Scalar, Value
from dbos_tui.payloads.fields import matches
from dbos_tui.payloads.notation import atom
from dbos_tui.payloads.tree import BRANCHES, children


def contains(payload: Payload, needle: str) -> bool:
    """Return whether one key, value or message of the payload contains `needle`.

    Case is ignored, and `*` matches any run of characters.
    """
    pieces = [piece for piece in needle.casefold().split("*") if piece]
    texts = texts_in(payload.value) if payload.readable else [payload.stored.text]
    return not pieces or any(matches(text.casefold(), ("", *pieces, "")) for text in texts)


def masked_error_contains(payload: Payload, needle: str) -> bool:
    """Return whether an error contains `needle` in what an agent may see: its types and masked messages."""
    from dbos_tui.payloads.secrets import masked_text  # only an agent's search needs it

    pieces = ("", *needle.casefold().split("*"), "")
    errors = [payload.value] if payload.readable and isinstance(payload.value, Error) else []
    for error in errors:
        if matches(f"{error.type}: {masked_text(error.message)}".casefold(), pieces):
            return True
        errors += (*filter(None, [error.cause]), *error.errors)
    return not any(pieces)


def texts_in(root: Value) -> Iterator[str]:
    """Yield every key, type name, message and plain value in a tree, as text."""
    waiting = [root]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str | int | float | None):
            yield value if isinstance(value, str) else atom(value)
            continue
        match value:
            case dict(fields) | Arguments(_, fields):
                yield from fields
            case Record(type_name, fields):
                yield from (type_name, *fields)
            case Items(type_name) | Call(type_name):
                yield type_name
            case Scalar(type_name, text):
                yield from (type_name, text)
            case Error():
                yield from (f"{value.type}: {value.message}", *value.attributes)
            case _ if type(value) not in BRANCHES:
                yield atom(value)
        waiting.extend(children(value))
