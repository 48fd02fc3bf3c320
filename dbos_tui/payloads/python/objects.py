"""Converts the pickled parts of a Python object into a readable value."""

from dataclasses import dataclass, replace
from ipaddress import IPv4Address, IPv6Address
from pathlib import PurePosixPath, PureWindowsPath
from uuid import UUID

from dbos_tui.model.values import Call, Items, Pairs, Record, Scalar, Value
from dbos_tui.payloads.limits import MAX_NAME, ValueBudget
from dbos_tui.payloads.notation import brief, short_name
from dbos_tui.payloads.python import arrays, times
from dbos_tui.payloads.python.exceptions import ARGS, as_exception, is_exception_name

CLASS = "class"
_MAPPINGS = ("collections.OrderedDict", "collections.defaultdict", "collections.Counter")
_PYDANTIC_PARTS = ("__dict__", "__pydantic_extra__", "__pydantic_private__")
_OLD_MODULES = {"__builtin__": "builtins", "copy_reg": "copyreg", "exceptions": "builtins"}


@dataclass(frozen=True, slots=True)
class Recipe:
    """The parts that `__reduce__` returns to describe an object."""

    maker: Value
    args: list[Value]
    called: bool
    state: Value
    items: list[Value]
    entries: Value


def interpret(recipe: Recipe, budget: ValueBudget) -> Value:
    """Return the readable value of a pickled object, such as a date, a set, an exception or a record."""
    recipe = _without_helpers(recipe)
    name = _name(recipe.maker)
    try:
        known = _well_known(name, recipe, budget)
    except (ValueError, OverflowError):
        known = None  # a familiar name around unfamiliar contents: show what was stored
    if known is not None:
        return known
    value = _any_object(name, recipe)
    return as_exception(value) if recipe.called and is_exception_name(name) else value


def _name(maker: Value) -> str:
    if not isinstance(maker, Scalar):
        return brief(maker, MAX_NAME)[:MAX_NAME]
    name = maker.text if maker.type == CLASS else f"{maker.type}.{maker.text}"[:MAX_NAME]
    module, dot, rest = name.partition(".")
    return _OLD_MODULES.get(module, module) + dot + rest


def _without_helpers(recipe: Recipe) -> Recipe:
    """Return the recipe with a copyreg helper replaced by the class that it would construct."""
    match _name(recipe.maker), recipe.args:
        case "copyreg._reconstructor", [maker, _, content]:
            return replace(recipe, maker=maker, args=[] if content is None else [content], called=False)
        case "copyreg.__newobj__", [maker, *args]:
            return replace(recipe, maker=maker, args=args, called=False)
        case "copyreg.__newobj_ex__", [maker, Items(_, args), kwargs]:
            return replace(recipe, maker=maker, args=[*args, kwargs] if kwargs else args, called=False)
    return recipe


def _well_known(name: str, recipe: Recipe, budget: ValueBudget) -> Value:
    """Return the value of a standard library or numpy object, or None for any other class."""
    match name, recipe.args, recipe.state:
        case "decimal.Decimal", [str(digits)], None:
            return Scalar("Decimal", digits)
        case "uuid.UUID", [], {"int": int(number)}:
            return Scalar("UUID", str(UUID(int=number)))
        case "uuid.UUID", [], {"hex": str(digits)}:
            return Scalar("UUID", str(UUID(digits)))
        case "ipaddress.IPv4Address", [int(number)], None:
            return Scalar("IPv4Address", str(IPv4Address(number)))
        case "ipaddress.IPv6Address", [int() | str() as address], None:
            return Scalar("IPv6Address", str(IPv6Address(address)))
        case "builtins.getattr", [Scalar() as owner, str(attribute)], None:
            return Scalar(_name(owner), attribute)
        case "re._compile", [pattern, flags], None:
            return Call("re.Pattern", [pattern, flags])
        case _, parts, None if name.startswith("pathlib.") and all(isinstance(part, str) for part in parts):
            flavour = PureWindowsPath if "Windows" in name else PurePosixPath
            return Scalar("Path", str(flavour(*map(str, parts))))
    if (collection := _standard_collection(name, recipe)) is not None:
        return collection
    if name.startswith("numpy."):
        return arrays.interpret(short_name(name), recipe.args, recipe.state, budget)
    return times.interpret(name, recipe.args, recipe.state)


def _standard_collection(name: str, recipe: Recipe) -> Value:
    """Return a set, deque, mapping or bytes of the standard library, or None for anything else."""
    match name, recipe.args, recipe.state:
        case "builtins.set" | "builtins.frozenset", [list(items)], None:
            return Items("set", items)
        case "builtins.bytearray" | "builtins.bytes", [bytes(data)], None:
            return data
        case "builtins.bytearray" | "builtins.bytes", [], None if recipe.called:
            return b""
        case "_codecs.encode", [str(text), "latin1"], None:
            return text.encode("latin-1")
        case "collections.deque", _, None:
            return Items(name, recipe.items)
        case "collections.Counter", [dict() | Pairs() as counts], None:
            return counts
        case _, [] | [Scalar()], None if name in _MAPPINGS:
            return recipe.entries or {}
        case "collections.defaultdict", [], dict(entries):
            return {key: item for key, item in entries.items() if key != "default_factory"}
    return None


def _any_object(name: str, recipe: Recipe) -> Value:
    fields = _fields(recipe.state)
    if not fields and not recipe.args and recipe.items:
        return Items(name, recipe.items)
    if recipe.items:
        fields["$items"] = recipe.items
    if isinstance(recipe.entries, dict) and not fields:
        fields = recipe.entries
    elif recipe.entries:
        fields["$entries"] = recipe.entries
    if not recipe.args:
        return Record(name, fields)
    return Record(name, {ARGS: recipe.args, **fields}) if fields else Call(name, recipe.args)


def _fields(state: Value) -> dict[str, Value]:
    match state:
        case None:
            return {}
        case dict() if "__pydantic_fields_set__" in state or "__fields_set__" in state:
            return {name: item for part in _PYDANTIC_PARTS for name, item in _fields(state.get(part)).items()}
        case dict():
            return dict(state)
        case Items("tuple", [dict() | None as fields, dict(slots)]):
            return _fields(fields) | slots
    # A frozen dataclass with slots, for one, stores its values without their names.
    return {"$state": state}
