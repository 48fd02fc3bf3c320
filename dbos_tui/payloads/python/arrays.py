"""numpy arrays and scalars, read without numpy."""

import math
import re
import struct
from datetime import datetime, timedelta

from dbos_tui.model.values import Call, Items, Scalar, Value
from dbos_tui.payloads.limits import ValueBudget

_DTYPE = re.compile(r"([<>|=])([a-zA-Z])(\d{1,9})(?:\[(\w+)\])?")
_NUMBERS = {
    "b1": "?", "f2": "e", "f4": "f", "f8": "d", "c8": "ff", "c16": "dd", "M8": "q", "m8": "q",
    "i1": "b", "i2": "h", "i4": "i", "i8": "q", "u1": "B", "u2": "H", "u4": "I", "u8": "Q",
}  # fmt: skip
_KINDS = {"f": "float", "i": "int", "u": "uint", "c": "complex"}
_OTHER_KINDS = {"b": "bool", "M": "datetime64", "m": "timedelta64", "O": "object", "U": "str", "S": "bytes"}
_MICROSECONDS = {"D": 86_400e6, "h": 3_600e6, "m": 60e6, "s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3}
_NOT_A_TIME = -(2**63)


def interpret(name: str, args: list[Value], state: Value, budget: ValueBudget) -> Value:
    """Return the value of a pickled numpy array, scalar or dtype, or None for an unsupported one."""
    match name, args, state:
        case "dtype", [str(code), *_], Items(_, [_, str(order), None, None, *details]):
            return Scalar("dtype", order + code + _time_unit(details))
        case "scalar", [Scalar("dtype", dtype), bytes(data)], None:
            values = _values(dtype, data, budget)
            return values[0] if len(values) == 1 else None
        case "_reconstruct", _, Items(
            _, [_, Items(_, shape), Scalar("dtype", dtype), bool(fortran), content]
        ):
            return _array(shape, dtype, fortran, content, budget)
        case "_frombuffer", [content, Scalar("dtype", dtype), Items(_, shape), "C" | "F" as order], None:
            return _array(shape, dtype, order == "F", content, budget)
    return None


def _time_unit(details: list[Value]) -> str:
    match details:
        case [*_, Items(_, [_, Items(_, [bytes(unit), int(multiple), *_])])]:
            return f"[{multiple if multiple != 1 else ''}{unit.decode()}]"
    return ""


def _parts(dtype: str) -> tuple[str, str, int, str]:
    found = _DTYPE.fullmatch(dtype)
    if not found:
        raise ValueError(dtype)
    return ">" if found[1] == ">" else "<", found[2], int(found[3]), found[4] or ""


def _array(shape: list[Value], dtype: str, fortran: bool, content: Value, budget: ValueBudget) -> Value:
    sizes = [size for size in shape if isinstance(size, int) and 0 <= size < 2**63]
    if len(sizes) != len(shape) or len(sizes) > 64 or not isinstance(content, bytes | list):
        return None
    values = _values(dtype, content, budget) if isinstance(content, bytes) else content
    if len(values) != math.prod(sizes):
        return None
    _, kind, size, _ = _parts(dtype)
    element = f"{_KINDS[kind]}{8 * size}" if kind in _KINDS else _OTHER_KINDS.get(kind, kind)
    if values and len(sizes) > 1:
        budget.spend(sum(math.prod(sizes[:depth]) for depth in range(len(sizes))))
        # Objects are listed row by row whatever the array's order.
        values = _nested(values, sizes, fortran and isinstance(content, bytes))
    return Items(f"numpy.ndarray[{element}, {'×'.join(map(str, sizes)) or 'scalar'}]", values)


def _nested(values: list[Value], sizes: list[int], fortran: bool) -> list[Value]:
    rows, *rest = sizes
    if not rest:
        return values
    each = len(values) // rows
    slices = (values[row::rows] if fortran else values[row * each : (row + 1) * each] for row in range(rows))
    return [_nested(row, rest, fortran) for row in slices]


def _values(dtype: str, data: bytes, budget: ValueBudget) -> list[Value]:
    order, kind, size, unit = _parts(dtype)
    width = 4 * size if kind == "U" else size
    if not width or len(data) % width:
        raise ValueError(dtype)
    budget.spend(len(data) // width)
    if kind in "US":
        cells = (data[start : start + width] for start in range(0, len(data), width))
        codec = "utf-32-be" if order == ">" else "utf-32-le"
        return [cell.decode(codec).rstrip("\0") if kind == "U" else cell.rstrip(b"\0") for cell in cells]
    if f"{kind}{size}" not in _NUMBERS:
        raise ValueError(dtype)
    numbers = struct.iter_unpack(order + _NUMBERS[f"{kind}{size}"], data)
    if kind == "c":
        return [Call("complex", list(pair)) for pair in numbers]
    if kind in "Mm":
        return [_time(kind, count, unit) for (count,) in numbers]
    if (kind, size) == ("f", 4):
        return [_shortest_float32(number) for (number,) in numbers]
    return [number for (number,) in numbers]


def _shortest_float32(number: float) -> float:
    """Return the shortest decimal for a float32, as numpy prints it: 0.1, not 0.10000000149011612."""
    for digits in (6, 7, 8):
        short = float(f"{number:.{digits}g}")
        if abs(short) < 3.4e38 and struct.pack("<f", short) == struct.pack("<f", number):
            return short
    return float(f"{number:.9g}")


def _time(kind: str, count: int, unit: str) -> Value:
    name = _OTHER_KINDS[kind]
    if count == _NOT_A_TIME:
        return Scalar(name, "NaT")
    if kind == "m" or unit not in _MICROSECONDS:
        return Scalar(name, f"{count} {unit}" if kind == "m" else f"1970 + {count} {unit}")
    microseconds = count // 1000 if unit == "ns" else count * int(_MICROSECONDS[unit])
    moment = datetime(1970, 1, 1) + timedelta(microseconds=microseconds)
    if unit == "ns" and count % 1000:
        return Scalar(name, f"{moment.isoformat(timespec='microseconds')}{count % 1000:03}")
    return Scalar(name, (moment.date() if unit == "D" else moment).isoformat())
