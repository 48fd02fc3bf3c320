"""What a pickle describes, with nothing imported or called, and its unfolding into a tree.

A graph holds Python's own atoms, lists and tuples, and the classes here. It may share parts and contain
itself, so nothing in it is ever hashed, compared or printed.
"""

from dataclasses import dataclass, field
from typing import Any

from dbos_tui.model.values import Items, Reference, Scalar, Value
from dbos_tui.payloads.limits import MAX_NAME, ValueBudget
from dbos_tui.payloads.python.objects import CLASS, Recipe, interpret
from dbos_tui.payloads.tree import mapping

_FREE_REPEATS = 50_000
_SHORT = 64  # characters, bytes or bits: repeating less than this is free
_MAX_INT_BITS = 14_000  # Python refuses to write more in decimal


class Dict(list[Any]):
    """A pickled dict, as a flat list of alternating keys and values."""


class Set(list[Any]):
    pass


@dataclass(eq=False, repr=False, slots=True)
class Instance:
    """An object that a pickle would build: its constructor, arguments and state."""

    maker: Any
    args: Any = ()
    called: bool = False  # made by calling, as exceptions are, and not by __new__
    state: Any = None
    items: list[Any] = field(default_factory=list)
    entries: Dict = field(default_factory=Dict)


def class_named(name: str) -> Scalar:
    return Scalar(CLASS, name[:MAX_NAME])


def to_tree(graph: Any, stored_size: int) -> Value:
    """Convert a pickle's object graph to a value tree, with markers for cycles."""
    return _TreeBuilder(stored_size).value(graph)


class _TreeBuilder:
    """Converts a graph to a tree. Shared parts are copied at each use, up to a limit set by the stored
    size.
    """

    def __init__(self, stored_size: int) -> None:
        self._repeats_left = _FREE_REPEATS + stored_size // 2
        self._budget = ValueBudget()
        self._seen: set[int] = set()
        self._open: set[int] = set()

    def value(self, node: Any) -> Value:
        if type(node) is str and len(node) < _SHORT:
            return node
        weight = _weight(node)
        identity = id(node)
        if weight:
            if identity in self._open:
                return Reference("cycle")
            if identity in self._seen:
                if weight > self._repeats_left:
                    return Reference("repeat")
                self._repeats_left -= weight
            self._seen.add(identity)
        if not isinstance(node, list | tuple | Instance):
            huge = weight and isinstance(node, int) and node.bit_length() > _MAX_INT_BITS
            atom: Value = Scalar("int", hex(node)) if huge else node
            return atom
        self._budget.spend(weight)
        self._open.add(identity)
        value = self._instance(node) if isinstance(node, Instance) else self._collection(node)
        self._open.discard(identity)
        return value

    def _collection(self, node: list[Any] | tuple[Any, ...]) -> Value:
        items = list(map(self.value, node))
        if isinstance(node, Dict):
            return mapping(list(zip(items[::2], items[1::2], strict=True)))
        if isinstance(node, Set):
            return Items("set", items)
        return Items("tuple", items) if isinstance(node, tuple) else items

    def _instance(self, node: Instance) -> Value:
        maker, args = self.value(node.maker), self.value(node.args)
        recipe = Recipe(
            maker,
            args.items if isinstance(args, Items) else args if isinstance(args, list) else [args],
            node.called,
            self.value(node.state),
            list(map(self.value, node.items)),
            self._collection(node.entries) if node.entries else None,
        )
        return interpret(recipe, self._budget)


def _weight(node: Any) -> int:
    """Estimate how many values another copy of a node costs, not counting its children."""
    if isinstance(node, str):
        return len(node) // _SHORT * 4
    if isinstance(node, list | tuple):
        return len(node)
    if isinstance(node, Instance):
        return 1 + len(node.items) + len(node.entries)
    if isinstance(node, bytes):
        return len(node) if len(node) >= _SHORT else 0  # an array makes a value of each byte
    return node.bit_length() // (2 * _SHORT) * 2 if isinstance(node, int) else 0
