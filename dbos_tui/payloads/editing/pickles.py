"""Editing a pickle without loading it.

Its opcodes stay. Those added put the kept parts into the memo, and build what changed around them.
Text that nothing uses any more is emptied.
"""

import base64
import pickle
import pickletools
from collections import defaultdict
from dataclasses import dataclass, field

from dbos_tui.payloads.editing.edits import Edit, Key, MemberEdit, NewValue, Unwritable
from dbos_tui.payloads.editing.scalars import as_objects
from dbos_tui.payloads.encode import AS_PICKLE, opcodes_without_memo

NO_INPUT = AS_PICKLE.context({"args": (), "kwargs": {}})

_MAKES = {
    **dict.fromkeys(("EMPTY_LIST", "LIST"), pickle.LIST),
    **dict.fromkeys(("EMPTY_DICT", "DICT"), pickle.DICT),
    **dict.fromkeys(("EMPTY_TUPLE", "TUPLE", "TUPLE1", "TUPLE2", "TUPLE3"), pickle.TUPLE),
}
_FILLS = ("APPEND", "APPENDS", "SETITEM", "SETITEMS", "ADDITEMS")
_PUTS, _GETS = ("PUT", "BINPUT", "LONG_BINPUT"), ("GET", "BINGET", "LONG_BINGET")
_TEXTS = (pickle.SHORT_BINUNICODE, pickle.BINUNICODE)
_PYDANTIC_GIVEN = ("__pydantic_fields_set__", "__fields_set__")
_PYDANTIC_FIELDS = ("__dict__", "__pydantic_extra__", "__pydantic_private__", "__private_attribute_values__")


@dataclass(eq=False, slots=True)
class _Node:
    """A value that the pickle builds, and the opcode that completes it."""

    end: int  # the opcode after which it is complete, and on top of the stack
    maker: bytes | None = None  # the opcode that builds its like, for a list, tuple or dict
    literal: object = None
    members: list["_Node"] = field(default_factory=list)  # of a dict, keys and values in turn
    state: "_Node | None" = None
    made_from: list["_Node"] = field(default_factory=list)  # of an object: its class and arguments

    def by_key(self) -> dict[object, "_Node"]:
        if self.maker != pickle.DICT:
            return dict(enumerate(self.members))
        return {key.literal: value for key, value in zip(self.members[::2], self.members[1::2], strict=True)}


def rewritten(text: str, edit: Edit) -> str:
    """Return the base64 pickle with the edit applied."""
    if isinstance(edit, NewValue):
        return AS_PICKLE.context(as_objects(edit.data))
    return base64.b64encode(_Rewriter(base64.b64decode(text)).result(edit)).decode()


def rewritten_input(text: str, args: list[MemberEdit], kwargs: dict[str, MemberEdit]) -> str:
    """Return a Python workflow's pickled input with its arguments edited."""
    return rewritten(text, {"args": MemberEdit("args", args), "kwargs": MemberEdit("kwargs", kwargs)})


def _with_memo_index(opcode: bytes, slot: int) -> bytes:
    return opcode + slot.to_bytes(4, "little")


class _Rewriter:
    """Tracks which opcodes build which values of a pickle, and writes an edited copy."""

    def __init__(self, data: bytes) -> None:
        self._pieces: list[bytes] = []
        self._memo: dict[object, _Node] = {}
        self._stack: list[_Node] = []
        self._marks: list[int] = []
        self._nodes: list[_Node] = []
        self._swapped: set[_Node] = set()
        self._slots: dict[_Node, int] = {}
        self._added: dict[int, bytes] = defaultdict(bytes)
        operations = list(pickletools.genops(data))
        for index, (opcode, argument, start) in enumerate(operations[:-1]):
            # MEMOIZE counts the memo, which is about to grow. Frames state lengths, and none is needed.
            implied = (
                _with_memo_index(pickle.LONG_BINPUT, len(self._memo)) if opcode.name == "MEMOIZE" else None
            )
            own = b"" if opcode.name == "FRAME" else data[start : operations[index + 1][2]]
            self._pieces.append(implied or own)
            self._track_opcode(opcode, argument, index)

    def result(self, edit: Edit) -> bytes:
        """Return the pickle with the edit applied."""
        ending = pickle.POP + self._opcodes_for(self._stack[-1], edit) + pickle.STOP
        for node in {*self._nodes} - self._in_use():
            if self._pieces[node.end].startswith(_TEXTS):
                self._pieces[node.end] = opcodes_without_memo("")
        return b"".join(piece + self._added.get(at, b"") for at, piece in enumerate(self._pieces)) + ending

    def _in_use(self) -> set[_Node]:
        """Return the nodes that the edited pickle still needs.

        An object that the edit removes is still constructed on loading, so its parts are included.
        """
        waiting = [*self._slots, *(node for node in self._nodes if node.made_from)]
        used = set(waiting)
        for node in waiting:
            state = [node.state] if node.state and node not in self._swapped else []
            found = {*node.members, *node.made_from, *state} - used
            used |= found
            waiting += found
        return used

    def _track_opcode(self, opcode: pickletools.OpcodeInfo, argument: object, index: int) -> None:
        name, stack = opcode.name, self._stack
        if name == "MARK":
            self._marks.append(len(stack))
        elif name == "MEMOIZE" or name in _PUTS:
            self._memo[len(self._memo) if argument is None else argument] = stack[-1]
        elif name in _GETS:
            stack.append(self._memo[argument])
        elif name == "DUP":
            stack.append(stack[-1])
        else:
            takes = opcode.stack_before
            to_mark = pickletools.markobject in takes
            first = (
                self._marks.pop() - takes.index(pickletools.markobject)
                if to_mark
                else len(stack) - len(takes)
            )
            taken, stack[first:] = stack[first:], []
            if name in _FILLS or name == "BUILD":
                target, *rest = taken
                if name == "BUILD":
                    target.state = rest[0]
                else:
                    target.members += rest
                target.end = index
                stack.append(target)
            elif opcode.stack_after:
                node = _Node(index, _MAKES.get(name), argument)
                (node.members if node.maker else node.made_from).extend(taken)
                stack.append(node)
                self._nodes.append(node)

    def _opcodes_for(self, node: _Node | None, edit: Edit) -> bytes:
        """Return the opcodes that push the edited value."""
        if isinstance(edit, NewValue):
            return opcodes_without_memo(as_objects(edit.data))
        if node is None:
            raise Unwritable("the pickle does not hold that part by itself")
        if edit is None:
            return self._memo_reference(node)
        if node.maker is None:
            if node.state is None or not isinstance(edit, dict):
                raise Unwritable("the pickle holds it as an object whose parts cannot be changed")
            # The object is built once, from a state that is swapped just before.
            state = self._opcodes_for(node.state, _state_edit(node.state, edit))
            self._added[node.end - 1] += pickle.POP + state
            self._swapped.add(node)
            return self._memo_reference(node)
        members = node.by_key()
        parts = edit.items() if isinstance(edit, dict) else ((None, part) for part in edit)
        pushed = (
            (b"" if key is None else opcodes_without_memo(key))
            + self._opcodes_for(members.get(part.source), part.edit)
            for key, part in parts
        )
        return pickle.MARK + b"".join(pushed) + node.maker

    def _memo_reference(self, node: _Node) -> bytes:
        """Save a node in the memo, and return the opcode that fetches it."""
        if node not in self._slots:
            self._slots[node] = len(self._pieces) + len(self._slots)  # past any that the pickle uses
            self._added[node.end] = (
                _with_memo_index(pickle.LONG_BINPUT, self._slots[node]) + self._added[node.end]
            )
        return _with_memo_index(pickle.LONG_BINGET, self._slots[node])


def _state_edit(state: _Node, fields: dict[str, MemberEdit]) -> Edit:
    """Convert edits of an object's fields into an edit of its state: a dict, a pair of dicts, or
    pydantic's.
    """
    members = state.by_key()

    def within(key: Key, holds_fields: bool) -> MemberEdit:
        inner = members[key]
        return MemberEdit(
            key, _state_edit(inner, fields) if holds_fields and inner.maker == pickle.DICT else None
        )

    if state.maker == pickle.TUPLE:
        return [within(index, True) for index in range(len(members))]
    if any(key in members for key in _PYDANTIC_GIVEN):
        parts = {str(key): within(str(key), key in _PYDANTIC_FIELDS) for key in members}
        return parts | _with_fields_given(members, fields)
    return {str(key): fields.get(str(key), MemberEdit(str(key), None)) for key in members}


def _with_fields_given(state: dict[object, _Node], fields: dict[str, MemberEdit]) -> dict[str, MemberEdit]:
    """Return a pydantic model's set of given fields, with the edited ones added.

    `model_dump(exclude_unset=True)` would otherwise drop a correction to a field that had its default.
    """
    edited = {
        name for name, part in fields.items() if part != MemberEdit(name, None) and not name.startswith("_")
    }
    key = next(key for key in _PYDANTIC_GIVEN if key in state)
    # Before protocol 4, a set is pickled as a call with a list.
    names = state[key].made_from[1].members[0] if state[key].made_from else state[key]
    given = {member.literal for member in names.members}
    return {} if edited <= given else {key: MemberEdit(None, NewValue(given | edited))}
