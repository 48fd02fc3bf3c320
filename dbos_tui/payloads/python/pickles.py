"""A stack machine over a pickle's opcodes that builds a description instead of objects."""

import base64
import pickletools
from typing import Any

from dbos_tui.model.stored import Slot
from dbos_tui.model.values import Value
from dbos_tui.payloads.limits import MAX_NAME, MAX_VALUES, PastLimit, Unreadable
from dbos_tui.payloads.python.exceptions import as_exception
from dbos_tui.payloads.python.graph import Dict, Instance, Set, class_named, to_tree

_LITERALS = frozenset(
    {"INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT", "NONE"}
    | {"STRING", "BINSTRING", "SHORT_BINSTRING", "BINBYTES", "SHORT_BINBYTES", "BINBYTES8"}
    | {"UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8"}
)
_EMPTY = {"EMPTY_LIST": list, "EMPTY_TUPLE": tuple, "EMPTY_DICT": Dict, "EMPTY_SET": Set}
_SINCE_MARK = {"LIST": list, "TUPLE": tuple, "DICT": Dict, "FROZENSET": Set}
_MAX_MEMO_KEY = 2**32


def read(text: str, slot: Slot) -> Value:
    data = base64.b64decode(text, validate=True)
    value = to_tree(_Machine().run(data), len(data))
    return as_exception(value) if slot is Slot.ERROR else value


class _Machine:
    def __init__(self) -> None:
        self._stack: list[Any] = []
        self._below_marks: list[list[Any]] = []
        self._memo: dict[int, Any] = {}

    def run(self, data: bytes) -> Any:
        for count, (opcode, argument, position) in enumerate(pickletools.genops(data)):
            if count > MAX_VALUES:
                raise PastLimit(f"it holds more than {MAX_VALUES:,} pickle opcodes")
            try:
                if opcode.name in _LITERALS:
                    self._stack.append(argument)
                else:
                    self._run_opcode(opcode.name, argument)
            except (LookupError, AttributeError, TypeError):
                raise Unreadable(f"the pickle is damaged at byte {position} ({opcode.name})") from None
        if not self._stack:
            raise Unreadable("the pickle holds no value")
        return self._stack[-1]

    def _pop_to_mark(self) -> list[Any]:
        items, self._stack = self._stack, self._below_marks.pop()
        return items

    def _pop_last(self, count: int) -> list[Any]:
        return [self._stack.pop() for _ in range(count)][::-1]

    def _push(self, node: Any) -> None:
        self._stack.append(node)

    def _run_opcode(self, name: str, argument: Any) -> None:
        match name:
            case "MEMOIZE":
                self._memo[len(self._memo)] = self._stack[-1]
            case "BINGET" | "LONG_BINGET" | "GET":
                self._push(self._memo[argument])
            case "BINPUT" | "LONG_BINPUT" | "PUT" if 0 <= argument < _MAX_MEMO_KEY:
                self._memo[argument] = self._stack[-1]
            case "MARK":
                self._below_marks.append(self._stack)
                self._stack = []
            case "POP" if self._stack:
                self._stack.pop()
            case "POP" | "POP_MARK":
                self._pop_to_mark()
            case "DUP":
                self._push(self._stack[-1])
            case "PROTO" | "FRAME" | "STOP" | "READONLY_BUFFER":
                pass
            case _:
                self._build_data(name, argument)

    def _build_data(self, name: str, argument: Any) -> None:
        match name:
            case _ if name in _EMPTY:
                self._push(_EMPTY[name]())
            case _ if name in _SINCE_MARK:
                self._push(_SINCE_MARK[name](self._pop_to_mark()))
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                self._push(tuple(self._pop_last(int(name[-1]))))
            case "APPEND" | "APPENDS" | "ADDITEMS":
                items = self._pop_last(1) if name == "APPEND" else self._pop_to_mark()
                target = self._stack[-1]
                (target.items if isinstance(target, Instance) else target).extend(items)
            case "SETITEM" | "SETITEMS":
                entries = self._pop_last(2) if name == "SETITEM" else self._pop_to_mark()
                target = self._stack[-1]
                (target.entries if isinstance(target, Instance) else target).extend(entries)
            case "NEWTRUE" | "NEWFALSE":
                self._push(name == "NEWTRUE")
            case "BYTEARRAY8":
                self._push(bytes(argument))
            case _:
                self._describe_object(name, argument)

    def _describe_object(self, name: str, argument: Any) -> None:
        match name:
            case "STACK_GLOBAL":
                self._push(class_named(".".join(part[:MAX_NAME] for part in self._pop_last(2))))
            case "GLOBAL":
                self._push(class_named(argument.replace(" ", ".")))
            case "REDUCE" | "NEWOBJ":
                maker, args = self._pop_last(2)
                self._push(Instance(maker, args, called=name == "REDUCE"))
            case "NEWOBJ_EX":
                self._push(Instance(class_named("copyreg.__newobj_ex__"), tuple(self._pop_last(3))))
            case "BUILD":
                target, state = self._pop_last(2)
                if not isinstance(target, Instance):
                    raise TypeError
                target.state = state
                self._push(target)
            case "INST":
                self._push(
                    Instance(class_named(argument.replace(" ", ".")), self._pop_to_mark(), called=True)
                )
            case "OBJ":
                items = self._pop_to_mark()
                self._push(Instance(items[0], items[1:], called=True))
            case "PERSID" | "BINPERSID":
                key = self._stack.pop() if argument is None else argument
                self._push(Instance(class_named("persistent_id"), (key,)))
            case "EXT1" | "EXT2" | "EXT4":
                self._push(class_named(f"extension_{argument}"))
            case _:
                raise Unreadable(f"the pickle needs something that was not stored with it ({name})")
