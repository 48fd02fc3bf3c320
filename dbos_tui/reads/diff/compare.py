"""Compares two workflows. Values are compared after decoding, whichever serializer wrote them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest

from dbos_tui import payloads
from dbos_tui.model.stored import Cell, Slot, Stored
from dbos_tui.model.values import Arguments, Items, Record, Value
from dbos_tui.model.workflow import Payloads, Step
from dbos_tui.reads.diff.model import DiffSide, StepPair

# Beyond this many comparisons, what lies between the common beginning and end is paired in order.
MOST_COMPARISONS = 250_000

Pair = tuple[int | None, int | None]


def align(left: Sequence[str], right: Sequence[str]) -> list[Pair]:
    """Return index pairs that line up the equal items of two sequences, covering each index once, in
    order.

    Between two matches, unequal items are paired in order, and any left over with None.
    """
    pairs: list[Pair] = []
    i = j = 0
    for match_i, match_j in _matches(left, right):
        pairs += zip_longest(range(i, match_i), range(j, match_j))
        pairs.append((match_i, match_j))
        i, j = match_i + 1, match_j + 1
    return [*pairs, *zip_longest(range(i, len(left)), range(j, len(right)))]


def _matches(left: Sequence[str], right: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield the index pairs of equal items: the common start, the middle if it is small, and the common
    end.
    """
    shorter = min(len(left), len(right))
    head = next((i for i in range(shorter) if left[i] != right[i]), shorter)
    tail = next((i for i in range(shorter - head) if left[-1 - i] != right[-1 - i]), shorter - head)
    yield from ((i, i) for i in range(head))
    a, b = left[head : len(left) - tail], right[head : len(right) - tail]
    if len(a) * len(b) <= MOST_COMPARISONS:
        yield from ((head + i, head + j) for i, j in _longest_common(a, b))
    yield from ((len(left) - back, len(right) - back) for back in range(tail, 0, -1))


def _longest_common(a: Sequence[str], b: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield the index pairs of a longest common subsequence.

    This is at worst quadratic, while difflib is cubic on the repeated names of a loop.
    """
    longest = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i in reversed(range(len(a))):
        row, below = longest[i], longest[i + 1]
        for j in reversed(range(len(b))):
            row[j] = below[j + 1] + 1 if a[i] == b[j] else max(below[j], row[j + 1])
    i = j = 0
    while i < len(a) and j < len(b):
        if a[i] == b[j]:
            yield i, j
            i, j = i + 1, j + 1
        elif longest[i + 1][j] >= longest[i][j + 1]:
            i += 1
        else:
            j += 1


Digests = Mapping[Cell | None, str]  # of the whole text of values that were read only in part


def differences(left: DiffSide, right: DiffSide, digests: Digests) -> tuple[str, ...]:
    """Return which of name, status, version, input, output and error differ between two workflows."""
    facts = (
        f for f in ("name", "status", "version") if getattr(left.workflow, f) != getattr(right.workflow, f)
    )
    pairs = zip(Payloads._fields, left.payloads, right.payloads, strict=True)
    values = (slot for slot, a, b in pairs if not same_payload(a, b, digests))
    return (*facts, *values)


def paired(left: Sequence[Step], right: Sequence[Step]) -> Iterator[tuple[Step | None, Step | None]]:
    """Yield two workflows' steps in pairs, aligned by name, since an extra step renumbers all that follow."""
    for i, j in align([step.name for step in left], [step.name for step in right]):
        yield None if i is None else left[i], None if j is None else right[j]


def compare_steps(left: Step | None, right: Step | None, digests: Digests) -> StepPair:
    if left is None or right is None:
        return StepPair(left, right, ("missing",))
    same = {
        "name": left.name == right.name,
        # A sleep's output is its wake time, which is timing.
        "output": left.name == right.name == "DBOS.sleep" or same_payload(left.output, right.output, digests),
        "error": same_payload(left.error, right.error, digests),
    }
    return StepPair(left, right, tuple(part for part, holds in same.items() if not holds))


def same_payload(left: Stored | None, right: Stored | None, digests: Digests) -> bool:
    """Return whether two stored values are equal as text or after decoding. Errors' stacks are ignored."""
    if left is None or right is None:
        other = left or right
        return other is None or (other.slot is Slot.OUTPUT and payloads.is_null(payloads.decode(other)))
    if same_text(left, right, digests):
        return True
    a, b = payloads.decode(left), payloads.decode(right)
    if not (a.readable and b.readable):
        return False
    if left.slot is Slot.ERROR:
        return payloads.error_chain(a) == payloads.error_chain(b)  # stack traces aside
    return _same(a.value, b.value)


def same_text(left: Stored, right: Stored, digests: Digests) -> bool:
    """Return whether two stored texts are equal, by their digests or else by their sizes and beginnings."""
    if left.cell in digests and right.cell in digests:
        return digests[left.cell] == digests[right.cell]
    return left.size == right.size and (left.text.startswith(right.text) or right.text.startswith(left.text))


def _same(a: Value, b: Value) -> bool:
    """Return whether two decoded values are equal. Unlike with ==, True is not 1 and NaN equals NaN."""
    match a, b:
        case dict(), dict():
            return a.keys() == b.keys() and all(_same(value, b[key]) for key, value in a.items())
        case (list(x) | Items(_, x), list(y) | Items(_, y)):
            return len(x) == len(y) and all(map(_same, x, y))
        case Arguments(), Arguments():
            return _same(a.args, b.args) and _same(a.kwargs, b.kwargs)
        case Record(), Record():
            return a.type == b.type and _same(a.fields, b.fields)
    return isinstance(a, bool) == isinstance(b, bool) and (a == b or (a != a and b != b))
