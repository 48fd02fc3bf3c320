"""Converts typed text to a date, decimal or UUID, where the stored value has that type."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, Self
from uuid import UUID

from dbos_tui.model.values import Scalar
from dbos_tui.payloads.editing.typed import Number, compact


class Retyped(str):
    """A date, decimal or UUID as its canonical text, with the object itself in `value`."""

    value: object

    def __new__(cls, text: str, value: object) -> Self:
        retyped = super().__new__(cls, text)
        retyped.value = value
        return retyped


Makers = Mapping[str, Callable[[str, str], Retyped]]  # by type: from the typed text and a stored one


def _date(text: str, _: str) -> Retyped:
    return Retyped(str(day := date.fromisoformat(text)), day)


def _datetime(text: str, like: str) -> Retyped:
    """Parse a datetime, which must have an offset exactly if the stored one, `like`, does.

    A stored one in a named zone fails to parse, so it is never replaced by one with only an offset.
    """
    moment = datetime.fromisoformat(text)
    if (moment.tzinfo is None) != (datetime.fromisoformat(like).tzinfo is None):
        raise ValueError("only one of them has an offset")
    return Retyped(moment.isoformat(), moment)


def _decimal(text: str, _: str) -> Retyped:
    if not (number := Decimal(text)).is_finite():
        raise ValueError("it is no amount")
    return Retyped(str(number), number)


def _uuid(text: str, _: str) -> Retyped:
    return Retyped(str(identifier := UUID(text)), identifier)


def _javascript_date(text: str, _: str) -> Retyped:
    moment = datetime.fromisoformat(text)
    if moment.tzinfo is None:  # JavaScript takes a day for its midnight in UTC, and a time for a local one
        moment = datetime.combine(date.fromisoformat(text), moment.time(), UTC)
    return Retyped(moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"), moment)


OF_PYTHON: Makers = {"date": _date, "datetime": _datetime, "Decimal": _decimal, "UUID": _uuid}
OF_JAVASCRIPT: Makers = {"Date": _javascript_date}


def retyped(makers: Makers, like: Scalar, data: Any) -> Retyped | None:
    """Parse what the user entered as the type of the stored value `like`, such as a date; None if it
    fails.
    """
    if like.type == "Decimal" and type(data) in (int, Number):
        data = compact(data)
    if isinstance(data, str) and like.type in makers:
        with suppress(ValueError, ArithmeticError):
            return makers[like.type](data, like.text)
    return None


def as_objects(data: Any) -> Any:
    """Convert typed data to standard Python objects, so that a pickle names none of our classes."""
    match data:
        case Retyped():
            return data.value
        case Number():
            return float(data)
        case dict():
            return {key: as_objects(item) for key, item in data.items()}
        case list():
            return list(map(as_objects, data))
    return data
