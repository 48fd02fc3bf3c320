"""The formats, by tag and by the look of untagged text."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

from dbos_tui.model.stored import STREAM_END, Slot
from dbos_tui.model.values import Value

GO_NIL = "__DBOS_NIL"


@dataclass(frozen=True, slots=True)
class Format:
    """A serialization format, and the function that reads it."""

    name: str
    language: str | None
    module: str
    function: str = "read"
    one_argument: bool = False  # an input is the workflow's only argument, with no envelope

    def read(self, text: str, slot: Slot) -> Value:
        # Imported on first use: most databases hold one or two formats.
        module = import_module(f"dbos_tui.payloads.{self.module}")
        reader: Callable[[str, Slot], Value] = getattr(module, self.function)
        return reader(text, slot)


PICKLE = Format("py_pickle", "Python", "python.pickles")
JSONPICKLE = Format("jsonpickle", "Python", "python.jsonpickles")
SUPERJSON = Format("js_superjson", "TypeScript", "typescript")
JS_JSON = Format("js_json", "TypeScript", "typescript")
JACKSON = Format("java_jackson", "Java", "jackson")
GO_JSON = Format("DBOS_JSON", "Go", "go", "read_json", one_argument=True)
GO_GOB = Format("DBOS_GOB", "Go", "go", "read_gob", one_argument=True)
RUST = Format("rust_serde", "Rust", "rust", one_argument=True)
PORTABLE = Format("portable_json", None, "plain")
JSON = Format("json", None, "plain")
BASE64_JSON = Format("base64 json", None, "plain", "read_base64")
MESSAGE_PACK = Format("msgpack", None, "message_pack")
TEXT = Format("text", None, "plain", "read_text")

TAGGED = {each.name: each for each in (PICKLE, SUPERJSON, JACKSON, GO_JSON, GO_GOB, RUST, PORTABLE)}

COMPRESSED = re.compile("e[AFJN]|H4sI")  # the headers of zlib and gzip, in base64

_JAVA_CLASS = r"(?:\[+[BCDFIJSZL]|java\.|(?:[a-z]\w{0,60}\.){2,12}[A-Z][\w$]{0,200}\")"
_OPENINGS = (
    (re.compile(r"gA[I-X][A-Za-z0-9+/=]*\Z"), PICKLE),
    (re.compile(rf'\{{"@class":|\["{_JAVA_CLASS}'), JACKSON),
    (re.compile(rf"(?:{GO_NIL}|{STREAM_END})\Z|ey[JI][A-Za-z0-9+/=]*\Z"), GO_JSON),
    # The SDK encodes an interface: a length of one or two bytes, then the bytes 10 00.
    (re.compile(r"(?:[A-Za-f][BRhx]AA|/.[AEIMQUYcgkosw048]QA)[A-Za-z0-9+/=]*\Z"), GO_GOB),
)
_MARKS = (
    (re.compile(r'[{ ]"py/(?:object|tuple|set|reduce|type|function|b64|id)": '), JSONPICKLE),
    (re.compile(r'\{"@class":"'), JACKSON),
    (re.compile(r'\{"dbos_type":"dbos_|\{"type":"Buffer","data":\[|\\n    at '), JS_JSON),
)


def detect_format(text: str, *, whole: bool = False, slot: Slot | None = None) -> Format | None:
    """Return the SDK format that untagged text, or its beginning, looks like."""
    if text.startswith('{"json":') and (not whole or '"__dbos_serializer"' in text):
        return SUPERJSON
    # Early Java boxes its values like this. It had neither streams nor schedules.
    if text.startswith('{"args":[') and '"kwargs":' not in text and slot not in (Slot.STREAM, Slot.CONTEXT):
        return JACKSON
    for opening, candidate in _OPENINGS:
        if opening.match(text):
            return candidate
    if text.startswith(("{", "[")):
        for mark, candidate in _MARKS:
            if mark.search(text):
                return candidate
    return None


def guesses(text: str, tag: str | None) -> list[Format]:
    """Return the formats to try on a custom serializer's text, most likely first.

    Base64 JSON and an object of `args` are too common to be taken for Go's or Java's.
    """
    found = detect_format(text, whole=True)
    is_distinctive = found is not GO_JSON and not (found is JACKSON and text.startswith('{"args":['))
    general = [JSON, BASE64_JSON, MESSAGE_PACK]
    if re.search("m(?:sg|essage).?pack", tag or "", re.IGNORECASE):  # its 48 to 57 are JSON's 0 to 9
        general.reverse()
    return [*([found] if found and is_distinctive else []), *general]


def language_of(tag: str | None, beginning: str = "") -> str | None:
    """Return the SDK language that a tag implies, or else that the beginning of a payload does."""
    found = TAGGED.get(tag) if tag else detect_format(beginning)
    return found.language if found else None
