"""Generated workflows with branches, loops and parallel steps, and what their runs would record.

Its parts are a step's name; ["if", odds, program, program]; ["loop", most, program];
and ["all", names].
Every choice comes from the run's seed, so no input or step name gives it away.
"""

import itertools
import random


def generate(seed):
    chance, numbers = random.Random(seed), itertools.count()

    def name():
        return chance.choice("abc") if chance.random() < 0.2 else f"s{next(numbers)}"

    def block(depth, least):
        return [part(depth) for _ in range(chance.randint(least, 3))]

    def part(depth):
        match chance.choice(["step", "step", "if", "loop", "all"]) if depth else "step":
            case "if":
                return ["if", chance.choice([0.05, 0.3, 0.5, 0.9]), block(depth - 1, 0), block(depth - 1, 0)]
            case "loop":
                return ["loop", chance.randint(2, 5), block(depth - 1, 1)]
            case "all":
                return ["all", [name() for _ in range(chance.randint(2, 3))]]
        return name()

    return [name(), *block(2, 2), name()]


def unrolled(program, seed):
    """The names of each group of steps that this run starts together."""
    chance = random.Random(seed)

    def walk(block):
        for part in block:
            match part:
                case ["if", odds, then, otherwise]:
                    yield from walk(then if chance.random() < odds else otherwise)
                case ["loop", most, body]:
                    for _ in range(chance.randint(0, most)):
                        yield from walk(body)
                case ["all", names]:
                    yield names
                case _:
                    yield [part]

    return list(walk(program))
