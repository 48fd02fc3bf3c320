"""Seeded workflow programs. The workflow `program` of each test application interprets one, given as JSON.

A program is a list of operations. It returns the list of words that they note, in order.

| `op` | Does | Notes |
|---|---|---|
| `step` | The step `name` for `key` | `key` |
| `parallel` | `steps` at once, 50 ms each; waits for all, then raises the first error | each `key` |
| `attempts` | The step `name` for `key`, up to three times with a sleep between | `key` |
| `tolerate` | The step `lookup` for `key`, which always fails and is caught | `missing` |
| `wrap` | `body`; an error is raised again as another, with other words | |
| `saga` | `body`; on an error, the step `refund` for `key`, and the error is raised again | |
| `sleep` | Sleeps for `ms` | |
| `send` | Sends `key` to its own workflow, on the topic `key` | |
| `recv` | Receives on the topic `key`, within 20 s | the message |
| `publish` | Sets the event `key`, and writes `key` to the stream `log` | |
| `children` | See below | what each child returns |

`children` starts each of `programs`, on the queue `programs` if `queued`. With `peek` it reads the first
one's status, and from then on knows that child by the ID in the status. It runs `between`. If `wait` is
`first` it then waits for whichever ends first, runs the step `report` for `key`, and takes that child's
result. If `wait` is `poll` it reads each status until the child has ended, and raises an error of its own
unless that is SUCCESS. Last it takes every result in order. Without `waitFirst`, the first child wins.
"""

import itertools
import random

NAMES = ("reserve", "charge", "ship", "pack")
_WEIGHTS = {
    "step": 6,
    "parallel": 3,
    "attempts": 2,
    "tolerate": 1,
    "sleep": 1,
    "message": 2,
    "publish": 1,
    "wrap": 2,
    "saga": 1,
    "children": 4,
}
_NESTING = ("wrap", "saga", "children")


class Program:
    """`outages` are the steps that fail, as pairs of a name and a key."""

    def __init__(self, seed):
        self.id = f"p{seed}"
        self._random = random.Random(seed)
        self._keys = (f"{self.id}.{number}" for number in itertools.count())
        self.body = [*self._block(depth=3, most=4), self._step()]
        work = effects_of(self.body)
        self.outages = self._random.sample(work, min(len(work), self._random.choice((1, 1, 2, 3))))
        # Services fail for many calls at once, and a compensation can fail too.
        self.outages += [each for each in work if each[0] == self.outages[0][0] and self._chance(0.3)]
        self.outages += [("refund", op["key"]) for op in self.all("saga") if self._chance(0.3)]

    def all(self, kind):
        return [op for op in operations(self.body) if op["op"] == kind]

    def _chance(self, share):
        return self._random.random() < share

    def _step(self, kind="step"):
        return {"op": kind, "name": self._random.choice(NAMES), "key": next(self._keys)}

    def _block(self, depth, most=2):
        return [op for _ in range(self._random.randint(1, most)) for op in self._operations(depth)]

    def _operations(self, depth):
        kinds = [kind for kind in _WEIGHTS if depth or kind not in _NESTING]
        [kind] = self._random.choices(kinds, [_WEIGHTS[kind] for kind in kinds])
        op = {"op": kind, "key": next(self._keys)}
        if kind in ("step", "attempts"):
            return [self._step(kind)]
        if kind == "message":
            return [{**op, "op": "send"}, *self._block(0, most=1), {**op, "op": "recv"}]
        if kind == "sleep":
            op["ms"] = 10
        elif kind == "parallel":
            op["steps"] = [self._step() for _ in range(self._random.randint(2, 4))]
        elif kind == "children":
            op |= {
                "programs": [self._block(depth - 1) for _ in self._few()],
                "between": self._block(0, most=1) if self._chance(0.4) else [],
                "wait": self._random.choice(("result", "result", "result", "first", "poll")),
                "queued": self._chance(0.4),
                "peek": self._chance(0.2),
            }
        elif kind in _NESTING:
            op["body"] = self._block(depth - 1)
        return [op]

    def _few(self):
        return range(self._random.randint(1, 3))


def operations(body, *, children=True):
    """Every operation, nested ones too."""
    for op in body:
        yield op
        programs = op.get("programs", ()) if children else ()
        for inner in (op.get("steps", ()), op.get("body", ()), op.get("between", ()), *programs):
            yield from operations(inner, children=children)


def effects_of(body):
    """What a run with no outage does, once each."""
    return [
        (op.get("name", "report"), op["key"])
        for op in operations(body)
        if op["op"] in ("step", "attempts") or op.get("wait") == "first"
    ]


def result_of(body):
    """What a run with no outage returns."""
    words = []
    for op in body:
        if op["op"] in ("step", "attempts", "recv"):
            words.append(op["key"])
        elif op["op"] == "tolerate":
            words.append("missing")
        for inner in (
            op.get("steps", ()),
            op.get("body", ()),
            op.get("between", ()),
            *op.get("programs", ()),
        ):
            words += result_of(inner)
    return words
