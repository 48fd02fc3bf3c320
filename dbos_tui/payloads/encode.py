"""Writes a value, and the input of a schedule's run, in each format as its SDK would.

A stored context is spliced into the input as it is. It is never turned into objects.
"""

import base64
import io
import json
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

from dbos_tui.payloads.formats import GO_JSON, JACKSON, PICKLE, PORTABLE, SUPERJSON, Format

_PROTOCOL = 4
_JAVA_INT = range(-(2**31), 2**31)
_JAVA_LONG = range(-(2**63), 2**63)


@dataclass(frozen=True)
class Encoding:
    """The functions that write a schedule's context, and the input of its runs, in one format."""

    format: Format
    context: Callable[[Any], str]  # from JSON data
    run_input: Callable[[datetime, str], str]  # from the time and the stored context
    plain_contexts: bool = False  # a context can be plain JSON, which does not show its format


def _compact(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace").decode()  # a lone surrogate becomes its JSON escape


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _rfc_3339(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds" if time.microsecond else "seconds").replace("+00:00", "Z")


def _javascript_time(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _pickled(value: Any) -> str:
    return _base64(pickle.dumps(value, _PROTOCOL))


def _opcodes_that_push(pickled: bytes) -> bytes:
    """Return the pickle without its header, frames and STOP opcode."""
    import pickletools

    found = [(opcode.name, start or 0) for opcode, _, start in pickletools.genops(pickled)]
    return b"".join(
        pickled[start:end] for (name, start), (_, end) in pairwise(found) if name not in ("PROTO", "FRAME")
    )


def opcodes_without_memo(value: object) -> bytes:
    """Return pickle opcodes that push the value without using the memo, for splicing into another pickle."""
    file = io.BytesIO()
    pickler = pickle.Pickler(file, _PROTOCOL)
    pickler.fast = True
    pickler.dump(value)
    return _opcodes_that_push(file.getvalue())


def _pickle_input(time: datetime, context: str) -> str:
    pickled = base64.b64decode(context)
    arguments = opcodes_without_memo(time) + _opcodes_that_push(pickled) + pickle.TUPLE2
    entries = opcodes_without_memo("args") + arguments + opcodes_without_memo("kwargs") + pickle.EMPTY_DICT
    opening = pickled[:2] + pickle.EMPTY_DICT + pickle.MARK  # its protocol decides how its names are read
    return _base64(opening + entries + pickle.SETITEMS + pickle.STOP)


def _superjson(value: Any, meta: dict[str, Any] | None = None) -> str:
    return _compact({"json": value, **({"meta": meta} if meta else {}), "__dbos_serializer": "superjson"})


def _superjson_input(time: datetime, context: str) -> str:
    """Return the superjson input `[time, context]`, with the context's annotations moved under item 1."""
    envelope = json.loads(context)
    meta = dict(envelope.get("meta") or {})
    types = meta.get("values") or {}
    moved = {"1": types} if isinstance(types, list) else {f"1.{path}": kind for path, kind in types.items()}
    meta["values"] = {"0": ["Date"], **moved}
    if equal := meta.get("referentialEqualities"):
        to_root, *rest = equal if isinstance(equal, list) else [[], equal]
        others = rest[0] if rest else {}
        places = ({"1": to_root} if to_root else {}) | {f"1.{path}": same for path, same in others.items()}
        meta["referentialEqualities"] = {at: [f"1.{path}" for path in same] for at, same in places.items()}
    return _superjson([_javascript_time(time), envelope["json"]], meta)


def _go_input(time: datetime, context: str) -> str:
    member = "" if context == "null" else f',"context":{context}'
    return _base64(f'{{"scheduled_time":"{_rfc_3339(time)}"{member}}}'.encode())


def _with_java_classes(value: Any) -> Any:
    if isinstance(value, dict):
        if "@class" in value:
            raise ValueError("Java would take the key @class for a class name")
        return {"@class": "java.util.HashMap"} | {key: _with_java_classes(v) for key, v in value.items()}
    if isinstance(value, list):
        return ["java.util.ArrayList", [_with_java_classes(item) for item in value]]
    if isinstance(value, int) and value not in _JAVA_INT:
        return ["java.lang.Long" if value in _JAVA_LONG else "java.math.BigInteger", value]
    return value


def _java_input(time: datetime, context: str) -> str:
    return f'["[Ljava.lang.Object;",[["java.time.Instant","{_rfc_3339(time.astimezone(UTC))}"],{context}]]'


def _portable_input(time: datetime, context: str) -> str:
    return f'{{"args":["{_javascript_time(time)}",{context}],"kwargs":{{}}}}'


AS_PICKLE = Encoding(PICKLE, _pickled, _pickle_input)
AS_SUPERJSON = Encoding(SUPERJSON, _superjson, _superjson_input)
AS_GO_JSON = Encoding(GO_JSON, _compact, _go_input, plain_contexts=True)
AS_JACKSON = Encoding(
    JACKSON, lambda data: _compact(_with_java_classes(data)), _java_input, plain_contexts=True
)
AS_PORTABLE = Encoding(PORTABLE, _compact, _portable_input, plain_contexts=True)

# The SDKs' default formats, by tag.
ENCODINGS = {each.format.name: each for each in (AS_PICKLE, AS_SUPERJSON, AS_GO_JSON, AS_JACKSON)}
