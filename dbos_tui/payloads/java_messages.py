"""Converts typed JSON to the Jackson text that a Java workflow can cast to the type it expects."""

import json
import re
from typing import Any

from dbos_tui.payloads.jackson import Digits

_CLASS_NAME = re.compile(r"(?:[^\W\d][\w$]*\.)*[^\W\d][\w$]*")
_QUALIFIED = re.compile(r"(?:[a-z_]\w*\.)+[A-Z][\w$]*")
_INT, _LONG = range(-(2**31), 2**31), range(-(2**63), 2**63)


def as_jackson(text: str, class_name: str | None) -> str:
    """Convert JSON text to Jackson's form, as an instance of `class_name` if that is given.

    Within the text, `{"@class": C, ...}` and `[C, value]` name the class of a part.
    """
    value = json.loads(text, parse_float=Digits, parse_int=Digits)
    return _typed(value, class_name) if class_name and value is not None else _written(value)


def _written(value: Any, *, in_field: bool = False) -> str:
    match value:
        case dict():
            return _typed(value, value.get("@class", "java.util.HashMap"))
        case [str(name), inner] if _QUALIFIED.fullmatch(name):
            return _typed(inner, name)
        case list():
            return _typed(value, "java.util.ArrayList")
        # A field is taken to be primitive, and then it has no class.
        case Digits(text) if not in_field and re.fullmatch("-?[0-9]{10,}", text):
            if len(text) > 20 or int(text) not in _LONG:
                return _typed(value, "java.math.BigInteger")
            return text if int(text) in _INT else _typed(value, "java.lang.Long")
    return _scalar(value)


def _typed(value: Any, name: object) -> str:
    if not isinstance(name, str) or not _CLASS_NAME.fullmatch(name):
        raise ValueError("a class is named in full, such as com.acme.Order or com.acme.Order$Item")
    if isinstance(value, dict):
        is_map = name.startswith("java.util.")
        members = [f'"@class":{_scalar(name)}']
        members += (
            f"{_scalar(k)}:{_written(v, in_field=not is_map)}" for k, v in value.items() if k != "@class"
        )
        return f"{{{','.join(members)}}}"
    content = f"[{','.join(map(_written, value))}]" if isinstance(value, list) else _scalar(value)
    return f"[{_scalar(name)},{content}]"


def _scalar(value: Any) -> str:
    return value.text if isinstance(value, Digits) else json.dumps(value)
