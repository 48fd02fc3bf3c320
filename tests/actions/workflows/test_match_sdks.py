"""Each workflow action, by the SDK's own client on one copy and by us on another.

docs/actions.md lists the differences that are allowed here, with their reasons.
"""

import json

import pytest

from dbos_tui.actions.workflows import send
from dbos_tui.model.cancel_marks import SET_ASIDE_OWNER
from tests.support.operator import Operator, contents

INTERNAL = "_dbos_internal_queue"
KEYS = {
    "workflow_status": ("workflow_uuid",),
    "workflow_input": ("workflow_uuid",),
    "workflow_output": ("workflow_uuid",),
    "operation_outputs": ("workflow_uuid", "function_id"),
    "workflow_events": ("workflow_uuid", "key"),
    "workflow_events_history": ("workflow_uuid", "function_id", "key"),
    "streams": ("workflow_uuid", "key", "offset"),
    "notifications": ("destination_uuid", "topic"),
}
CLOCKS = {"created_at", "updated_at", "completed_at", "retention_timestamp", "created_at_epoch_ms"}
RUNNING = ("parent-3", "parent-3.1")  # PENDING when they are cancelled


def rows_of(database):
    """By table and key. Of a clock's reading or a random ID, only whether there is one."""
    return {
        (table, *(row[key] for key in KEYS[table])): {
            column: value is not None if column in CLOCKS or column == "message_uuid" else value
            for column, value in row.items()
        }
        for table, rows in contents(database).items()
        if table in KEYS
        for row in rows
    }


def differences(ours, theirs):
    """(table, *key, column) -> (our value, their value). The column is None for a whole row."""
    found = {(*key, None): (key in ours, key in theirs) for key in ours.keys() ^ theirs.keys()}
    for key in ours.keys() & theirs.keys():
        found |= {
            (*key, c): (value, theirs[key][c]) for c, value in ours[key].items() if value != theirs[key][c]
        }
    return found


def allowed_differences(sdk, ours, forks):
    """As `differences` gives them, but for owner_xid, whose values are random."""
    version = tuple(map(int, sdk.version.split(".")))
    allowed = {}
    if not sdk.is_python or version < (3, 6):
        allowed["fork-of-email-1", "queue_name"] = ("emails", INTERNAL)
        allowed["backlog-1", "queue_name"] = ("payments", None)
    for running in RUNNING:
        if "suspend_key" in ours.workflow(running):
            allowed[running, "suspend_key"] = ("cancelled while running", None)
    for fork in forks:
        if sdk.is_python and version >= (2, 5):
            allowed[fork, "application_version"] = ("v1", None)
        if sdk.has("payload_tables"):
            text = ours.value("SELECT inputs FROM workflow_input WHERE workflow_uuid = ?", [fork])
            allowed[fork, "inputs"] = (text, None)
    return {("workflow_status", *key): values for key, values in allowed.items()}


class Both:
    """Does each action on our copy and on the SDK's."""

    def __init__(self, sdk, ours, theirs, client):
        self.sdk, self.we, self.theirs, self.client = sdk, Operator(ours), theirs, client
        self.forks = []

    def options(self, python, typescript, value):
        return {python if self.sdk.is_python else typescript: value}

    def fork(self, original, step, command=None):
        command = command or f"fork --step {step} --id fork-of-{original}"
        fork = self.we.does(f"workflow {command}", original)["results"][0]["new_workflow_id"]
        self.client.fork_workflow(original, step, **self.options("id", "newWorkflowID", fork))
        self.forks.append(fork)

    def change(self, verb, arguments, affected):
        self.we.does(f"workflow {verb} {arguments}")
        for workflow in affected:
            self.client.call(f"{verb}_workflow", workflow)

    def delete(self):
        family = ["nested-1", "nested-1.1", "nested-1.1.1", "receiver-1", "order-2-fork"]
        if self.sdk.is_python and not self.sdk.has("queues"):  # these clients cannot delete
            self.theirs.execute_many("DELETE FROM workflow_status WHERE workflow_uuid = ?", zip(family))
            family = []
        self.change("delete", "nested-1 receiver-1 order-2-fork --children --allow in-use", family)

    def send(self):
        message = {"approved": [1, "é"]}
        self.we.does("workflow send receiver-2 --topic approval", json.dumps(message, ensure_ascii=False))
        portable = self.options("serialization_type", "serializationType", "portable")
        self.client.send("receiver-2", message, "approval", "key", **portable if self.sdk.has("tags") else {})
        if not self.sdk.has("direct_sends"):
            self.theirs.execute("DELETE FROM workflow_status WHERE workflow_uuid = 'receiver-2-key'")

    def delay(self):
        self.we.does("workflow delay delayed-1 2040-01-01T00:00:00Z")
        until = self.options("delay_until_epoch_ms", "delayUntilEpochMS", 2_208_988_800_000)
        self.client.set_workflow_delay("delayed-1", **until)

    def rewind(self, workflow, step, command=None):
        self.we.does(f"workflow {command or f'rewind --step {step}'}", workflow)
        self.client.rewind_workflow(workflow, **self.options("start_step", "startStep", step))


def test_our_actions_write_the_same_rows_as_the_sdks(release, seeded, sdk_client, monkeypatch):
    monkeypatch.setattr(send, "READ_WAIT_SECONDS", 0)
    sdk, dialect = release
    ours, theirs, first = seeded(sdk, dialect), seeded(sdk, dialect), sdk.first_step
    both = Both(sdk, ours, theirs, sdk_client(sdk, theirs))
    owners = {each: row["owner_xid"] for each in RUNNING if "owner_xid" in (row := ours.workflow(each))}

    for original, kept in [("order-1", 1), ("publisher-1", 4), ("email-1", 0), ("parent-1", 3)]:
        both.fork(original, first + kept)
    both.fork("order-3", first + 2, "retry")
    both.change("cancel", "backlog-1 parent-3 --children", ["backlog-1", "parent-3", "parent-3.1"])
    both.change("resume", "cancelled-1 waiter-2 --executor-gone", ["cancelled-1", "waiter-2"])
    both.send()
    if sdk.has("delay"):
        both.delay()
    if sdk.has("rewind"):
        # Its fork has not run yet.
        both.rewind("publisher-1", first + 2, f"rewind --step {first + 2} --allow duplicate")
        both.rewind("receiver-1", first)
        both.rewind("order-4", first + 1, "retry --rewind")
        assert ours.rows("SELECT * FROM notifications WHERE destination_uuid = 'receiver-1'") == []
    both.delete()

    found = differences(rows_of(ours), rows_of(theirs))
    for running, owner in owners.items():
        found.pop(("workflow_status", running, "owner_xid"), None)
        is_set_aside = running == "parent-3.1" or owner is None  # the child is asleep
        assert ours.workflow(running)["owner_xid"] == SET_ASIDE_OWNER * is_set_aside + (owner or "")
    if not sdk.has("rewind"):
        found = {key: pair for key, pair in found.items() if (key[-1], pair[0]) != ("owner_xid", None)}
    assert found == allowed_differences(sdk, ours, both.forks)


@pytest.mark.parametrize(("name", "original"), [("go", "go-checkout-1"), ("java", "java-bill-1")])
def test_a_fork_equals_the_one_in_the_sample(sample, name, original):
    """The sample's fork has run since, so what running writes is left out."""
    database, start = sample(name), 3
    Operator(database).does(f"workflow fork {original} --step {start} --id ours --allow duplicate")
    ran = {
        "status",
        "output",
        "error",
        "executor_id",
        "recovery_attempts",
        "started_at_epoch_ms",
        "owner_xid",
    }

    def rows(workflow):
        status = database.workflow(workflow)
        copied = [
            database.rows(
                f"SELECT * FROM {table} WHERE workflow_uuid = ? AND function_id < ? ORDER BY function_id",
                [workflow, start],
            )
            for table in ("operation_outputs", "workflow_events_history")
        ]
        kept = {column: status[column] for column in status.keys() - ran - CLOCKS}
        return [{**row, "workflow_uuid": None} for row in (kept, *copied[0], *copied[1])]

    assert rows("ours") == rows(f"{original}-fork")
    assert database.workflow("ours")["inputs"] == database.workflow(original)["inputs"]
    assert [step["function_id"] for step in database.steps("ours")] == list(range(start))


def test_go_and_java_failures_restart_at_their_failed_steps(sample):
    plan = Operator(sample("both")).does("workflow retry --filter status:error --dry-run")
    assert {result["target"]: result["reason"] for result in plan["results"]} == {
        "go-gob-error-1": "at step 0 chargeCard",
        "go-error-plain-1": "at step 0 chargeCard",
        "go-error-retries-1": "at step 0 callWarehouse",
        "go-error-custom-1": "at the beginning, as no step failed",
        "go-error-dbos-1": "at step 0 DBOS.send",
        "go-portable-error-1": "after step 2, as no step failed",
        "go-portable-error-2": "at step 0 callWarehouse",
        "java-error-custom-1": "at step 0 charge",
        "java-error-retries-1": "at step 0 taxLookup",
        "java-error-dbos-1": "at the beginning, as no step failed",
        "java-portable-error-1": "after step 1, as no step failed",
    }
