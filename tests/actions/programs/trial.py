"""Programs fail in an outage, the outage ends, and one retry is run. What came of each?"""

import json
from collections import Counter
from dataclasses import dataclass

from tests.actions.programs.generator import Program, effects_of, operations, result_of
from tests.support import GO, GO_RELEASES, JAVA, PYTHON, TYPESCRIPT, LiveApp, wait_for
from tests.support.operator import Operator


@dataclass(frozen=True)
class Setting:
    sdk: object
    opaque: bool = False
    options: tuple = ()
    dialect: str = "postgres"

    def app(self, database):
        return LiveApp(self.sdk, database, queues={"programs": {}}, custom_serializer=self.opaque)


SETTINGS = {
    "python": Setting(PYTHON),
    "python-opaque": Setting(PYTHON, opaque=True),
    "python-rewind": Setting(PYTHON, options=("--rewind",)),
    "typescript": Setting(TYPESCRIPT),
    "go": Setting(GO),
    "go-sqlite": Setting(GO, dialect="sqlite"),
    "go-oldest": Setting(GO_RELEASES[0]),
    "java": Setting(JAVA),
}
LANGUAGES = ("python", "typescript", "go", "java")


class Trial:
    """`outcomes` counts `recovered` and each cause of a skip. `faults` holds what must never happen."""

    def __init__(self, setting, app, seeds):
        self._setting, self._app, self._database = setting, app, app.database
        self.outcomes, self.faults = Counter(), []
        programs = [Program(seed) for seed in seeds]
        for program in programs:
            for step, key in program.outages:
                app.outage(step, key)
        for program in programs:
            app.start("program", json.dumps(program.body), id=program.id)
        self._rest()
        app.end_outage()
        self._before = app.effects()
        retried = Operator(self._database).does("workflow retry --filter status:error", *setting.options)
        self._results = {each["target"]: each for each in retried["results"]}
        self.warnings, self._rolled_back = retried["warnings"], set()
        self._rest()
        self._effects = app.effects()
        for program in programs:
            self.faults += [f"{program.id}: {fault}" for fault in self._judge(program)]
        # Every program awaits all its steps, so a gap among them is one that the SDK leaves.
        self.faults += [each["reason"] for each in retried["results"] if "may-be-running" in each["hazards"]]
        self.faults += [
            f"the retry of {each['target']} is {status}"
            for each in retried["results"]
            if each["outcome"] == "done" and (status := self._database.status(self._run(each))) != "SUCCESS"
            if each["target"] not in self._rolled_back
        ]

    def _rest(self):
        active = "SELECT count(*) FROM workflow_status WHERE status IN ('PENDING', 'ENQUEUED')"
        wait_for(lambda: not self._database.value(active), lambda: "every program to end")

    @staticmethod
    def _run(result):
        return result["new_workflow_id"] or result["target"]

    def _judge(self, program):
        effects = {each: n for each, n in self._effects.items() if each[1].split(".")[0] == program.id}
        yield from (f"{each} happened {n} times" for each, n in effects.items() if n > 1)
        result = self._results[program.id]
        if result["outcome"] != "done":
            cause = self._cause_of_skip(program, result)
            self.outcomes[cause or "wrongly skipped"] += 1
            yield from self._disturbed_sagas(program)
            if not cause:
                yield f"skipped: {result['reason']}"
            return
        run = self._run(result)
        if self._database.status(run) != "SUCCESS":
            self.outcomes[
                "finished its rollback" if self._finished_rollback(program) else "failed again"
            ] += 1
            return
        self.outcomes["recovered"] += 1
        if (returned := self._app.result(run) or []) != result_of(program.body):
            yield f"returned {returned}"
        if effects.keys() != set(effects_of(program.body)):
            yield f"its effects differ by {effects.keys() ^ set(effects_of(program.body))}"
        yield from self._misplaced_publications(program, run)

    def _misplaced_publications(self, program, run):
        keys = [op["key"] for op in operations(program.body, children=False) if op["op"] == "publish"]
        events = self._database.column("SELECT key FROM workflow_events WHERE workflow_uuid = ?", [run])
        offsets = self._database.column('SELECT "offset" FROM streams WHERE workflow_uuid = ?', [run])
        if (sorted(events), sorted(offsets)) != (sorted(keys), list(range(len(keys)))):
            yield f"it has the events {events} and the stream offsets {offsets}"

    def _refunded(self, program):
        return [op for op in program.all("saga") if self._before["refund", op["key"]]]

    def _finished_rollback(self, program):
        """One refund was made and the next failed. No row tells that from going on after a caught error."""
        done = [each for each in self._effects - self._before if each[1].split(".")[0] == program.id]
        is_warned = any("rollback" in warning for warning in self.warnings)
        if not (is_warned and self._refunded(program) and {step for step, _ in done} == {"refund"}):
            return False
        self._rolled_back.add(program.id)
        return True

    def _disturbed_sagas(self, program):
        """Nothing inside a saga that was rolled back may happen afterwards."""
        for saga in self._refunded(program):
            for each in effects_of(saga["body"]):
                if self._effects[each] > self._before[each]:
                    yield f"{each} happened after its refund"

    def _cause_of_skip(self, program, result):
        """Judged by the program and the rows, for the workflow that the reason leads to."""
        while result["hazards"] == ["failed-child"] and "it awaits" in result["reason"]:
            result = self._results[result["hazard_details"][0]["evidence"].partition(":")[0]]
        reason, families = result["reason"], program.all("children")
        steps = self._database.steps(result["target"])
        if reason.startswith("compensated: another step failed"):
            failed = [step["function_name"] for step in steps if step["error"]]
            if "refund" in failed:
                return "its rollback failed"
            if "lookup" in failed:
                return "a caught error, and no success to show it"
            if _parallel_step_began_late(program, steps):
                return "parallel steps ran in turn"
        if reason.startswith("compensated: steps ran after") and "saw a child fail" not in reason:
            if any(step["function_name"] == "refund" and not step["error"] for step in steps):
                return "compensated"
            if _parallel_step_began_late(program, steps):
                return "parallel steps ran in turn"
            if program.all("tolerate") and any(op["wait"] == "poll" for op in families):
                return "only a caught error is recorded"
        if ("saw its child fail" in reason or "saw a child fail" in reason) and any(
            op["peek"] or op["wait"] == "poll" for op in families
        ):
            return "went on after seeing a child fail"
        if "cannot be rewritten" in reason and self._setting.opaque:
            return "an ID in an opaque output"
        return None


def _parallel_step_began_late(program, steps):
    """On a busy machine one of them can start after another has failed, and then looks like its handler."""
    failed = [step for step in steps if step["error"] and step["function_name"] != "lookup"]
    return any(
        0 < later["function_id"] - step["function_id"] < len(op["steps"])
        and (later["started_at_epoch_ms"] or 0) >= step["completed_at_epoch_ms"]
        for op in program.all("parallel")
        for step in failed
        for later in steps
    )
