"""The arguments of a call to the SDK, as JSON data of bounded size."""

import inspect
import math
from itertools import islice
from types import FrameType
from typing import Any

MAX_DEPTH = 4
MAX_ITEMS = 20
MAX_CHARACTERS = 500
# The SDK's own parameters, which say how to run a step and are not passed to it.
_NOT_ARGUMENTS = frozenset(
    {
        "self",
        "cls",
        "func",
        "dbos_step_options",
        "ds_options",
        "serialization_type",
        "polling_interval_sec",
        "fs",
    }
)


def arguments_in(frame: FrameType | None) -> dict[str, Any] | None:
    """Return the `args` and `kwargs` of the SDK call in this frame as JSON data, or None without a frame.

    A built-in call such as `recv` has all its arguments in `kwargs`.
    """
    if frame is None:
        return None
    names, star, double_star, values = inspect.getargvalues(frame)
    if star:
        return {"args": _data(values[star]), "kwargs": _data(values.get(double_star or "", {}))}
    given = {name: values.get(name) for name in names if name not in _NOT_ARGUMENTS}
    unset = {name for name, value in given.items() if value is None or value is False} - {"value", "message"}
    return {"args": [], "kwargs": _data({name: given[name] for name in given if name not in unset})}


def _data(value: Any, depth: int = 0) -> Any:
    kind: Any = type(value)
    if value is None or kind is bool or (kind in (int, float) and -math.inf < value < 1e100):
        return value
    if kind is str:
        return _clipped(value)
    if kind in (list, tuple) and depth < MAX_DEPTH:
        return [_data(item, depth + 1) for item in value[:MAX_ITEMS]] + ["…"] * (len(value) > MAX_ITEMS)
    if kind is dict and depth < MAX_DEPTH:
        items = {_clipped(str(key)): _data(item, depth + 1) for key, item in islice(value.items(), MAX_ITEMS)}
        return items | ({"…": "…"} if len(value) > MAX_ITEMS else {})
    try:
        text = f"<{kind.__name__}>" if kind.__repr__ is object.__repr__ else repr(value)
    except Exception:
        text = f"<{kind.__name__}>"
    return {"$type": kind.__name__, "$repr": _clipped(text)}


def _clipped(text: str) -> str:
    return text if len(text) <= MAX_CHARACTERS else text[: MAX_CHARACTERS - 1] + "…"
