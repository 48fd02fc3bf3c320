"""Stops generated programs at random points, changes them at random, replays them, and then lets the SDK
recover them on the changed code. The replay must have foretold what the SDK does.
"""

import copy
import json
import os
import random
import subprocess
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from tests.actions.programs.generator import NAMES, Program, effects_of, operations
from tests.support import PYTHON_RELEASES, run_cli, wait_for

RELEASES = PYTHON_RELEASES[1:]
INTERPRETER = Path(__file__).parent / "apps" / "interpreter.py"
WAITS = ("DBOS.recv", "DBOS.getEvent")


class Comparison(NamedTuple):
    workflow_id: str
    replayed: str
    recovered: str
    passed_a_gap: bool  # the SDK ran a step that has no record before it came to all that have one
    reason: str

    @property
    def agrees(self):
        """What follows a step that has to run cannot be known, and the replay must say so.

        A step that is out of place can also raise by itself, before the SDK comes to the record that differs.
        """
        is_excused = self.replayed == "unknown" or (self.replayed, self.recovered) == ("diverges", "fails")
        return self.replayed == self.recovered or (is_excused and self.passed_a_gap)


def run_trial(sdk, database, folder, seeds):
    """Return a comparison for each workflow that was unfinished, children too."""
    old = _code_for(seeds)
    environment = {"TRIAL_FOLDER": str(folder), "TRIAL_URL": database.url}
    (folder / "code.json").write_text(json.dumps(old))
    with _running(sdk, "record", environment):
        _wait_until_quiet(database)
    recorded = {
        each: {step["function_id"]: step["function_name"] for step in database.steps(each)}
        for each in database.column(
            "SELECT workflow_uuid FROM workflow_status WHERE status IN ('PENDING', 'ENQUEUED')"
        )
    }
    (folder / "code.json").write_text(json.dumps(_changed(old)))
    before = _everything_done(database, folder)
    with patch.dict(os.environ, environment):
        options = ("--code", INTERPRETER, "--python", sdk.folder, "--json")
        replays = run_cli("--db", database.url, "replay", "--filter", "is:active", *options).json
    assert _everything_done(database, folder) == before
    assert {each["workflow_id"] for each in replays} == recorded.keys()
    with _running(sdk, "recover", environment):
        live = wait_for(lambda: _recoveries(folder, recorded), "every workflow to be recovered", timeout=200)
    return [
        Comparison(each["workflow_id"], each["replay"], *live[each["workflow_id"]], each["reason"])
        for each in replays
    ]


def _code_for(seeds):
    code = {"roots": [], "programs": {}, "stops": [], "outages": []}
    for seed in seeds:
        program, chance = Program(seed), random.Random(seed)
        code["roots"].append(program.id)
        code["outages"] += program.outages[:1] * (chance.random() < 0.15)
        if chance.random() < 0.25:
            program.body.insert(chance.randint(0, len(program.body)), {"op": "recv", "key": "never"})
        else:
            keys = [key for _, key in effects_of(program.body)] + [op["key"] for op in program.all("saga")]
            code["stops"] += [program.body[-1]["key"], *chance.sample(keys, min(len(keys), 2))]
        _add_program(code["programs"], program.id, program.body, chance)
    return code


def _add_program(programs, name, body, chance):
    """Give each child a program of its own, so that it can change by itself. Some are called directly."""
    programs[name] = body
    for op in list(operations(body, children=False)):
        if op["op"] == "children":
            names = [f"{op['key']}/{number}" for number in range(len(op["programs"]))]
            for child, child_body in zip(names, op["programs"], strict=True):
                _add_program(programs, child, child_body, chance)
            op["programs"] = names
            if chance.random() < 0.2:
                op |= {"op": "call", "program": names[0]}


def _changed(code):
    changed = copy.deepcopy(code) | {"stops": []}
    for name, body in changed["programs"].items():
        chance = random.Random(name)
        inner = (op.get(part) for op in operations(body, children=False) for part in ("body", "steps"))
        block = chance.choice([body, body, *filter(None, inner)])
        _change(
            block,
            chance,
            is_parallel=any(op.get("steps") is block for op in operations(body, children=False)),
        )
    return changed


def _change(block, chance, *, is_parallel):
    at = chance.randrange(len(block))
    step = {"op": "step", "name": chance.choice(("screen", *NAMES)), "key": "new"}
    kinds = ["none", "insert", "append", "delete", "replace", "reverse", "truncate"]
    match chance.choice(kinds if is_parallel else [*kinds, "bug", "patched"]):
        case "insert":
            block.insert(at, step)
        case "append":
            block.append(step)
        case "delete":
            del block[at]
        case "replace":
            block[at] = step
        case "reverse":
            block.reverse()
        case "truncate":
            del block[at:]
        case "bug" | "patched" as kind:
            block.insert(at, {"op": kind, "key": "new"})


@contextmanager
def _running(sdk, mode, environment):
    python = sdk.command()[0][0]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([python, INTERPRETER, mode], env=os.environ | environment, **pipes) as process:
        try:
            assert process.stdout.readline() == b"started\n"
            yield
        finally:
            process.kill()


def _wait_until_quiet(database):
    """Any moment is a fair one to stop at. This only lets the programs get far."""
    counts = [-1, -2]
    while counts[-1] != counts[-2]:
        time.sleep(0.5)
        counts.append(database.value("SELECT COUNT(*) FROM operation_outputs"))


def _everything_done(database, folder):
    tables = [database.value(f"SELECT COUNT(*) FROM {table}") for table in database.tables()]
    return tables, (folder / "effects.jsonl").read_text()


def _recoveries(folder, recorded):
    """Return what the SDK made of each workflow, or None while that is not yet clear for all of them."""
    path, events = folder / "recovery.jsonl", defaultdict(list)
    for line in path.read_text().split("\n")[:-1] if path.exists() else ():
        workflow_id, *event = json.loads(line)
        events[workflow_id].append(event)
    found = {each: _recovery(events[each], steps) for each, steps in recorded.items()}
    return found if all(found.values()) else None


def _recovery(events, recorded):
    """Return the verdict on a real recovery, and whether it ran a new step before the last recorded one."""
    left, went_on = dict(recorded), False
    for what, *call in events:
        if what == "refused":
            return "diverges", went_on
        if what == "raised":
            return "fails", went_on
        if what == "returned":
            return "diverges" if left else "matches", went_on
        number, name = call
        if recorded.get(number, name) != name:  # the SDK does not notice this when it reads a child's result
            return "diverges", went_on
        left.pop(number, None)
        if name in WAITS and left.get(number + 1) == "DBOS.sleep":
            del left[number + 1]
        went_on = went_on or number not in recorded
        if went_on and not left:
            return "matches", False
    return None
