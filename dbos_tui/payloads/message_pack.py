"""MessagePack in base64, which custom serializers use."""

import base64
from contextlib import suppress
from typing import Any

import msgpack

from dbos_tui.model.stored import Slot
from dbos_tui.model.values import Call, Scalar, Value
from dbos_tui.payloads.limits import MAX_VALUES, Unreadable, ValueBudget, too_deep
from dbos_tui.payloads.tree import mapping

# Each level holds a copy of the bytes inside it.
MAX_NESTED_EXTENSIONS = 3


def read(text: str, slot: Slot) -> Value:
    try:
        unpacked = _unpacked(base64.b64decode(text, validate=True))
    except msgpack.StackError:
        raise too_deep() from None
    value = _as_value(unpacked, ValueBudget(), MAX_NESTED_EXTENSIONS)
    if slot is not Slot.ERROR:
        return value
    match value:
        case Call(_, [_, dict(fields)]):  # an exception needs an extension, which is then its envelope
            return {"error": fields}
        case dict() | list() | Call():
            return value
    raise Unreadable("it is more likely a short message than MessagePack")


def _unpacked(data: bytes) -> Any:
    """Return the data with each array as a tuple, and each map as a list of its pairs."""
    most = min(len(data), MAX_VALUES)
    return msgpack.unpackb(
        data,
        use_list=False,
        object_pairs_hook=list,
        strict_map_key=False,
        max_array_len=most,
        max_map_len=most,
    )


def _as_value(item: Any, budget: ValueBudget, extensions_left: int) -> Value:
    def inner(member: Any) -> Value:
        return _as_value(member, budget, extensions_left)

    if isinstance(item, msgpack.ExtType):
        return Call("Ext", [item.code, _extension_content(item.data, budget, extensions_left)])
    if isinstance(item, msgpack.Timestamp):
        return Scalar("datetime", item.to_datetime().isoformat())
    if not isinstance(item, tuple | list):
        atom: Value = item
        return atom
    budget.spend(len(item))
    if isinstance(item, tuple):
        return list(map(inner, item))
    return mapping([(inner(key), inner(member)) for key, member in item])


def _extension_content(data: bytes, budget: ValueBudget, extensions_left: int) -> Value:
    """Decode a MessagePack extension's data if it is itself a packed map, array or text, or else return
    it.
    """
    with suppress(ValueError):
        if extensions_left and isinstance(content := _unpacked(data), tuple | list | str):
            return _as_value(content, budget, extensions_left - 1)
    return data
