"""A seeded random operator acts on generated programs while they run through an outage.

It answers every confirmation with yes, and lifts no hazard. Whatever it does, no effect may happen twice or
after its compensation, and no workflow may be left where no command can finish it.
"""

import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from dbos_tui.actions.catalog import ACTIONS
from dbos_tui.api import Database
from dbos_tui.config.connection import ConnectionChoice
from dbos_tui.db.urls import parse_target
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.results import Outcome
from dbos_tui.reads.workflows.listing import WORKFLOWS
from tests.actions.programs.generator import Program, effects_of, operations
from tests.support import wait_for

PROGRAMS_IN_A_SEQUENCE = 2
ACTIONS_IN_A_SEQUENCE = 16
_WEIGHTS = {"retry": 4, "fork": 3, "rewind": 3, "cancel": 6, "resume": 6, "delete": 1, "prune": 1}
_RERUNS = ("retry", "fork", "rewind", "resume")
_STATUS_FILTERS = {
    "retry": ("status:error", "id:*"),
    "cancel": ("is:active", "status:pending"),
    "resume": ("status:cancelled", "id:*"),
    "delete": ("status:error", "status:cancelled", "status:success"),
}
_BY_VERB = {action.verb: action for action in ACTIONS if action.noun in ("workflow", "")}


def slow_program(seed):
    """Return a generated program that runs for long enough to be caught in a sleep or a step.

    Inside a saga nothing runs beside a child, or the program itself could act after its own refund.
    """
    program, chance = Program(seed), random.Random(seed)
    for saga in program.all("saga"):
        for op in operations(saga["body"]):
            if op["op"] == "children":
                op |= {"programs": op["programs"][:1], "between": []}
    for op in list(operations(program.body)):
        if op["op"] == "sleep":
            op["ms"] = chance.choice((300, 1_500, 7_000))
    for body in [program.body, *(each for op in program.all("children") for each in op["programs"])]:
        pause = {"op": "sleep", "key": f"{program.id}.pause", "ms": chance.choice((200, 800, 2_000))}
        body.insert(chance.randrange(len(body) + 1), pause)
    program.outages.append(chance.choice(effects_of(program.body)))
    return program


class Sequence:
    """One operator and its programs. `counts` says what its actions did, and `faults` what must
    never happen.
    """

    def __init__(self, app, seed, app_lock):
        self._app, self._lock, self._random = app, app_lock, random.Random(seed)
        self._programs = [
            slow_program(seed * PROGRAMS_IN_A_SEQUENCE + n) for n in range(PROGRAMS_IN_A_SEQUENCE)
        ]
        self.seed, self.counts, self.faults, self.history = seed, Counter(), [], []
        self._first_rerun = {}  # by program: how many effects there had been when it was first run again

    def run(self):
        target = parse_target(self._app.database.url, None)
        with Database(ConnectionChoice(target)) as self._db:
            self._start()
            outage_ends_at = self._random.randrange(ACTIONS_IN_A_SEQUENCE)
            for turn in range(ACTIONS_IN_A_SEQUENCE):
                time.sleep(self._random.choice((0, 0.05, 0.3, 0.8)))
                if turn == outage_ends_at:
                    self._end_outage()
                self._act_at_random(self._random.choice(self._programs))
            for program in self._programs:
                self.faults += [
                    f"{program.id}: {fault}" for fault in (*self._finish(program), *self._judge(program))
                ]
        return self

    def _start(self):
        with self._lock:
            for program in self._programs:
                for step, key in program.outages:
                    self._app.outage(step, key)
                self._app.start("program", json.dumps(program.body), id=program.id)

    def _end_outage(self):
        with self._lock:
            for step, key in (each for program in self._programs for each in program.outages):
                self._app.end_outage(step, key)

    def _workflows(self, program):
        """Return the program's runs and children: each has one of its keys in its input."""
        return list(self._db.read(WORKFLOWS, self._db.filter(f"input:{program.id}."), limit=0).rows)

    def _act_at_random(self, program):
        [verb] = self._random.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
        own = f"input:{program.id}."
        if verb == "prune":
            self._act(program, verb, options={"older-than": "1s", "filter": own})
        elif verb in _STATUS_FILTERS and self._random.random() < 0.4:
            self._act(program, verb, filter_text=f"{self._random.choice(_STATUS_FILTERS[verb])} {own}")
        elif workflows := self._workflows(program):
            # Half the time the target suits the action, so that most actions are not refused at once.
            suited = [
                each
                for each in workflows
                if each.is_active == (verb == "cancel") and each.status != "SUCCESS"
            ]
            chosen = self._random.choice(suited if suited and self._random.random() < 0.6 else workflows)
            self._act(program, verb, [chosen.id])

    def _act(self, program, verb, ids=(), filter_text=None, options=None):
        """Plan and apply an action as `--yes` does, and return its results."""
        action = _BY_VERB[verb]
        if self._db.why_unavailable(action):
            return []
        try:
            plan = self._db.plan(
                action, self._db.request(action, ids, filter_text, options or {}, lambda note: None)
            )
            effects_before = len(self._effects())
            results = self._db.apply(action, plan.confirmed_by(plan.confirm_word))
        except InspectorError as error:
            self.history.append(f"{verb} {ids or filter_text}: {error}")
            self.counts["refused"] += 1
            return []
        for result in results:
            outcome = result.target, result.outcome, result.reason, result.new_workflow_id
            self.history.append(f"{verb} {ids or filter_text}: {' '.join(filter(None, outcome))}")
            self.counts[f"{verb} done" if result.outcome is Outcome.DONE else "skipped"] += 1
            self.counts.update({f"hazard {hazard.kind}" for hazard in result.hazards})
            if verb in _RERUNS and result.outcome is Outcome.DONE:
                self._first_rerun.setdefault(program.id, effects_before)
        return results

    def _finish(self, program):
        """Repair the program with plain commands. Yield a fault if it is stuck with no way forward."""
        for _ in range(5):
            try:
                wait_for(lambda: not any(each.is_active for each in self._workflows(program)), timeout=60)
            except AssertionError:
                yield f"stuck: {[(it.id, it.status) for it in self._workflows(program) if it.is_active]}"
                return
            own = f"input:{program.id}."
            results = self._act(program, "resume", filter_text=f"status:cancelled,error {own}")
            if not any(each.outcome is Outcome.DONE for each in results):
                results += self._act(
                    program, "retry", filter_text=f"status:error {own}", options={"again": True}
                )
            if not any(each.outcome is Outcome.DONE for each in results):
                break
        runs = [
            each for each in self._workflows(program) if not each.parent_id and self._is_root(program, each)
        ]
        with_ways = {each.target for each in results if each.hazards or each.outcome is Outcome.DONE}
        if not runs:
            self.counts["deleted"] += 1
        elif any(run.status == "SUCCESS" for run in runs):
            self.counts["finished"] += 1
        elif any(run.id in with_ways for run in runs):
            self.counts["left with a way forward"] += 1
        else:
            yield f"no command finishes it: {[(each.target, each.reason) for each in results]}"

    def _is_root(self, program, workflow):
        by_id = {each.id: each for each in self._workflows(program)}
        while workflow.forked_from in by_id:
            workflow = by_id[workflow.forked_from]
        return workflow.id == program.id or workflow.forked_from == program.id

    def _effects(self):
        """Return every effect so far, in order."""
        path = self._app.database.folder / "effects.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [(step, key) for kind, step, key in map(json.loads, lines) if kind == "effect"]

    def _judge(self, program):
        effects = self._effects()
        own = Counter(each for each in effects if each[1].split(".")[0] == program.id)
        yield from (f"{effect} happened {times} times" for effect, times in own.items() if times > 1)
        for saga in program.all("saga"):
            if own["refund", saga["key"]]:
                # Without a rerun, only a step that was in flight at a cancel can end after the refund.
                since = max(
                    effects.index(("refund", saga["key"])), self._first_rerun.get(program.id, len(effects))
                )
                late = set(effects[since:]) & set(effects_of(saga["body"]))
                yield from (f"{effect} happened after its refund" for effect in late)


def run_sequences(app, seeds):
    """Run a sequence for each seed, all at once on one application, and return them."""
    lock = threading.Lock()
    with ThreadPoolExecutor(len(seeds)) as pool:
        return list(pool.map(lambda seed: Sequence(app, seed, lock).run(), seeds))
