"""jsonpickle, the Python SDK's serializer before 2.0."""

import base64
import json
from typing import Any

from dbos_tui.model.stored import Slot
from dbos_tui.model.values import Reference, Value
from dbos_tui.payloads.python.exceptions import as_exception
from dbos_tui.payloads.python.graph import Dict, Instance, Set, class_named, to_tree

_NAMES = ("py/type", "py/function", "py/mod", "py/repr")
_PACKED = ("datetime.datetime", "datetime.date", "datetime.time")


def read(text: str, slot: Slot) -> Value:
    value = to_tree(_Reader().node(json.loads(text)), len(text))
    return as_exception(value) if slot is Slot.ERROR else value


class _Reader:
    def __init__(self) -> None:
        # py/id counts lists, dicts and objects in the order they open.
        self._numbered: list[Any] = []

    def node(self, stored: Any) -> Any:
        match stored:
            case list():
                items = self._number([])
                items.extend(map(self.node, stored))
                return items
            case {"py/tuple": list(items)}:
                return tuple(map(self.node, items))
            case {"py/set": list(items)}:
                return Set(map(self.node, items))
            case {"py/b64": str(text)}:
                return base64.b64decode(text)
            case {"py/b85": str(text)}:
                return base64.b85decode(text)
            case {"py/id": int(number)}:
                return self._numbered[number] if 0 <= number < len(self._numbered) else Reference("repeat")
            case {"py/iterator": list(items)}:
                return self.node(items)
            case {"py/reduce": list(recipe)}:
                return self._reduced(*recipe[:5])
            case {"py/object": str(name)}:
                return self._object(name, stored)
            case dict():
                return self._name_or_dict(stored)
        return stored

    def _name_or_dict(self, stored: dict[str, Any]) -> Any:
        for tag in _NAMES:
            if isinstance(stored.get(tag), str):
                return class_named(stored[tag])
        return self._fill(self._number(Dict()), stored)

    def _number(self, node: Any) -> Any:
        self._numbered.append(node)
        return node

    def _fill(self, entries: Dict, stored: dict[str, Any]) -> Dict:
        for key, item in stored.items():
            entries += (key, self.node(item))
        return entries

    def _reduced(
        self, maker: Any, args: Any = None, state: Any = None, items: Any = None, entries: Any = None
    ) -> Instance:
        instance = Instance(None, called=True)
        self._number(instance)
        instance.maker = self.node(maker)
        instance.args = self.node(args) or ()
        instance.state = self.node(state)
        instance.items = self._listed(items)
        for pair in self._listed(entries):
            key, item = pair
            instance.entries += (key, item)
        return instance

    def _listed(self, stored: Any) -> list[Any]:
        # Copying what py/id names would let a few bytes stand for any number of items.
        if isinstance(stored, dict) and "py/id" in stored:
            return []
        return list(self.node(stored) or ())

    def _object(self, name: str, stored: dict[str, Any]) -> Instance:
        instance = Instance(class_named(name))
        self._number(instance)
        match stored:
            case {"__reduce__": [_, [str(packed), *zone]]} if name in _PACKED:
                instance.args = (base64.b64decode(packed), *map(self.node, zone))
                return instance
        instance.args = self.node(stored.get("py/newargs") or stored.get("py/initargs")) or ()
        fields = {key: item for key, item in stored.items() if not key.startswith("py/")}
        if "__dict__" in fields:  # a dict's subclass: the other keys are its entries
            attributes = fields.pop("__dict__")
            self._fill(instance.entries, fields)
            instance.state = self.node(attributes) or None
        else:
            instance.state = self._fill(Dict(), fields) or None
        if not instance.args:  # a named tuple repeats its arguments as a sequence
            instance.items = list(map(self.node, stored.get("py/seq", ())))
        if "py/state" in stored:
            state = self.node(stored["py/state"])
            instance.state = (instance.state, state) if instance.state else state
        return instance
