"""Building and walking the value tree, the same for every format."""

from collections.abc import Collection, Iterator

from dbos_tui.model.values import Arguments, Call, Error, Items, Pairs, Record, Value
from dbos_tui.payloads.limits import MAX_DEPTH, ValueBudget, too_deep

EXTERNAL_OBJECT = "reference to an external object"
_EXTERNAL_KEYS = frozenset({"version", "store", "key", "size", "sha256", "serialization", "encoding"})
BRANCHES = frozenset({list, dict, Record, Items, Call, Pairs, Arguments, Error})


def plain_object(fields: dict[str, Value]) -> Value:
    """Return the dict, or a labelled record if it is the SDK's reference to an external object."""
    if "sha256" in fields and fields.keys() >= _EXTERNAL_KEYS:
        return Record(EXTERNAL_OBJECT, fields)
    return fields


def mapping(pairs: list[tuple[Value, Value]]) -> Value:
    """Build a dict from key-value pairs, or a Pairs if the keys are not distinct strings."""
    fields = {key: value for key, value in pairs if isinstance(key, str)}
    return plain_object(fields) if len(fields) == len(pairs) else Pairs(pairs)


def children(value: Value) -> Collection[Value]:
    """Return the values directly inside a value."""
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, list):
        return value
    match value:
        case Record(_, fields):
            return fields.values()
        case Items(_, items) | Call(_, items):
            return items
        case Pairs(pairs):
            return [half for pair in pairs for half in pair]
        case Arguments(args, kwargs):
            return [*args, *kwargs.values()]
        case Error():
            return [*([value.cause] if value.cause else []), *value.errors, *value.attributes.values()]
    return ()


def values_in(root: Value) -> Iterator[Value]:
    """Yield a value and everything nested in it, dict keys included."""
    waiting = [root]
    while waiting:
        value = waiting.pop()
        yield value
        waiting.extend(children(value))
        if isinstance(value, dict):
            waiting.extend(value)


def check_limits(value: Value) -> None:
    """Raise PastLimit if a tree is too large, or too deep to walk by recursion."""
    budget = ValueBudget()
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if not level:
            return
        groups = list(map(children, level))
        budget.spend(sum(map(len, groups)))
        level = [child for group in groups for child in group if type(child) in BRANCHES]
    raise too_deep()


def arguments(value: Value) -> Arguments:
    """Return a workflow's arguments without the envelope that its SDK put around them."""
    if isinstance(value, list):
        return Arguments(value, {})
    if isinstance(value, dict):
        for positional, named in (("args", "kwargs"), ("positionalArgs", "namedArgs")):
            args, kwargs = value.get(positional), value.get(named)
            args = args.items if isinstance(args, Items) else args
            enveloped = value.keys() <= {positional, named}
            if enveloped and isinstance(args, list | None) and isinstance(kwargs, dict | None):
                return Arguments(args or [], kwargs or {})
    return Arguments([value], {})
