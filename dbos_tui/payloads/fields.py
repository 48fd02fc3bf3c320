"""A workflow's input as plain values at paths, named alike whichever SDK wrote it.

`currency` is a named argument or a field of the first one, `[1]` the second argument, and
`lines[].sku` a field of any item of a list.
"""

from collections import deque
from collections.abc import Iterable, Iterator

from dbos_tui.model.values import Arguments, Call, Error, Items, Pairs, Record, Reference, Scalar, Value
from dbos_tui.payloads.notation import atom, inline, short_name, titled
from dbos_tui.payloads.tree import BRANCHES

_LONGEST_PATH = 500


def fields(root: Value) -> Iterator[tuple[str, str]]:
    """Yield the path and text of each plain value in an input, the shallowest first."""
    waiting = deque([iter(_arguments(root))])
    while waiting:
        for path, value in waiting.popleft():
            if type(value) in BRANCHES:
                if len(path) < _LONGEST_PATH:
                    waiting.append(_inside(path, value))
            elif not isinstance(value, Reference):
                yield path, plain_text(value)


def members(path: str, value: Value) -> Iterable[tuple[str, Value]]:
    """Return the path and value of each thing directly inside a value, or of each argument of an input."""
    return _arguments(value) if isinstance(value, Arguments) else _inside(path, value)


def values_at(root: Value, wanted: str) -> list[Value]:
    """Return the values at a path of an input, in order. A path through a list can have several."""
    found: list[Value] = []
    level = _arguments(root)
    while level:
        found += (value for path, value in level if path == wanted and not isinstance(value, Call))
        level = [
            inner
            for path, value in level
            if wanted.startswith(path) and (path != wanted or isinstance(value, Call))
            for inner in _inside(path, value)
        ]
    return found


def paths_of(root: Value, pieces: tuple[str, ...]) -> Iterator[str]:
    """Yield the path of each scalar in `root` whose whole text matches a wildcard pattern, ignoring case.

    `pieces` are the case-folded parts between the pattern's `*`s. An error matches by its message, its
    type, `Type: message`, or its attributes.
    """
    waiting = deque([("", root)])
    while waiting:
        path, value = waiting.popleft()
        if type(value) not in BRANCHES:
            if not isinstance(value, Reference) and matches(plain_text(value).casefold(), pieces):
                yield path
        elif isinstance(value, Error):
            own = (value.message, value.type, short_name(value.type), titled(value.type, value.message))
            waiting.extend(
                (path, each) for each in (*own, *filter(None, [value.cause]), *value.errors, value.attributes)
            )
        else:
            waiting.extend(members(path[:_LONGEST_PATH], value))


def _arguments(root: Value) -> list[tuple[str, Value]]:
    given = root if isinstance(root, Arguments) else Arguments([root], {})
    positional = [
        ("" if place == 0 and isinstance(value, dict | Record) else f"[{place}]", value)
        for place, value in enumerate(given.args)
    ]
    return [*positional, *given.kwargs.items()]


def _inside(path: str, value: Value) -> Iterator[tuple[str, Value]]:
    dot = f"{path}." if path else ""
    match value:
        case dict(named) | Record(_, named):
            yield from ((dot + key, item) for key, item in named.items())
        case Call(_, [only]):  # an enum member
            yield path, only
        case Call(_, items):
            yield from ((f"{path}[{place}]", item) for place, item in enumerate(items))
        case list(items) | Items(_, items):
            yield from ((f"{path}[]", item) for item in items)
        case Pairs(pairs):
            yield from ((dot + inline(key, _LONGEST_PATH), item) for key, item in pairs)


def plain_text(value: Value) -> str:
    """Return a scalar as the text that filters compare with: a string unquoted, and 2.0 as "2"."""
    if isinstance(value, Scalar):
        return value.text or value.type
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))  # as JavaScript and Go write it
    return value if isinstance(value, str) else atom(value)


def has_field(root: Value, pieces: tuple[str, ...]) -> bool:
    """Return whether some `path=value` of the input matches the wildcard pattern in `pieces`.

    A pattern without `=` matches a path with any value.
    """
    if not any("=" in piece for piece in pieces):
        pieces = (*pieces[:-1], pieces[-1] + "=", "")
    return any(matches(f"{path}={text}", pieces) for path, text in fields(root))


def matches(text: str, pieces: tuple[str, ...]) -> bool:
    """Return whether the whole text matches a wildcard pattern, given as the pieces between its `*`s."""
    if len(pieces) == 1:
        return text == pieces[0]
    first, *middle, last = pieces
    position = len(first) if text.startswith(first) else -1
    for piece in middle:
        if position < 0 or (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return position >= 0 and text.endswith(last, position)
