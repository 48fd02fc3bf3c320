"""The message that Python itself gives one of its built-in exceptions, from the pickled arguments."""

import builtins
from contextlib import suppress

from dbos_tui.model.values import Error, Items, Value
from dbos_tui.payloads.notation import brief, inline, short_name

MAX_CHARS = 2_000  # of a message that spells out a collection
MAX_MEMBERS = 200

_CLASSES = {
    f"builtins.{name}": each
    for name, each in vars(builtins).items()
    if isinstance(each, type) and issubclass(each, BaseException)
}


class _Shown:
    """Stands in for an object whose class we do not have."""

    def __init__(self, value: Value) -> None:
        self._value = value

    def __repr__(self) -> str:
        if isinstance(self._value, Error):
            return f"{short_name(self._value.type)}({self._value.message!r})"
        return inline(self._value, 300)

    def __str__(self) -> str:
        return self._value.message if isinstance(self._value, Error) else brief(self._value)


def builtin_message(name: str, args: list[Value]) -> str | None:
    """Return `str(exception)`, or None if the class is not built in or does not take these arguments."""
    exception_class = _CLASSES.get(name)
    if exception_class is None or _has_bad_range(exception_class, args):
        return None
    with suppress(TypeError, ValueError, OverflowError):
        message = str(exception_class(*map(_as_python, args[:MAX_MEMBERS])))
        is_plain_text = len(args) == 1 and isinstance(args[0], str)
        return message if is_plain_text or len(message) <= MAX_CHARS else message[:MAX_CHARS] + "…"
    return None


def _has_bad_range(exception_class: type, args: list[Value]) -> bool:
    """Return whether a Unicode error has a negative position, at which older Pythons read out of bounds."""
    return issubclass(exception_class, UnicodeError) and any(isinstance(arg, int) and arg < 0 for arg in args)


def _as_python(value: Value) -> object:
    match value:
        case str() | bytes() | int() | float() | None:
            return value
        case list() if len(value) <= MAX_MEMBERS:
            return list(map(_as_python, value))
        case Items("tuple", items) if len(items) <= MAX_MEMBERS:
            return tuple(map(_as_python, items))
        case dict() if len(value) <= MAX_MEMBERS:
            return {key: _as_python(item) for key, item in value.items()}
    return _Shown(value)
