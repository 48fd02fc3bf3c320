"""Two sequences lined up, so that what they share stands side by side."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

# Beyond this many comparisons, what lies between the common beginning and end is paired in order.
MOST_COMPARISONS = 250_000

Pair = tuple[int | None, int | None]


def align(left: Sequence[str], right: Sequence[str]) -> list[Pair]:
    """Every index of each side, once and in order. Unequal items are paired only between two matches."""
    pairs: list[Pair] = []
    i = j = 0
    for match_i, match_j in _matches(left, right):
        pairs += zip_longest(range(i, match_i), range(j, match_j))
        pairs.append((match_i, match_j))
        i, j = match_i + 1, match_j + 1
    return [*pairs, *zip_longest(range(i, len(left)), range(j, len(right)))]


def _matches(left: Sequence[str], right: Sequence[str]) -> Iterator[tuple[int, int]]:
    shorter = min(len(left), len(right))
    head = next((i for i in range(shorter) if left[i] != right[i]), shorter)
    tail = next((i for i in range(shorter - head) if left[-1 - i] != right[-1 - i]), shorter - head)
    yield from ((i, i) for i in range(head))
    a, b = left[head : len(left) - tail], right[head : len(right) - tail]
    if len(a) * len(b) <= MOST_COMPARISONS:
        yield from ((head + i, head + j) for i, j in _longest_common(a, b))
    yield from ((len(left) - back, len(right) - back) for back in range(tail, 0, -1))


def _longest_common(a: Sequence[str], b: Sequence[str]) -> Iterator[tuple[int, int]]:
    """difflib is cubic on the repeated names of a loop, and this is never worse than quadratic."""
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
