"""A real DBOS application, running on any release of any SDK."""

import json
import time
from collections import Counter

from tests.support.client import SdkClient
from tests.support.process import SdkProcess
from tests.support.sdks import Sdk
from tests.support.waiting import wait_for

FINAL = ("SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED")


class LiveApp:
    """A context manager that runs the test application. `queues` maps names to the limits of
    `register_queue`.

    Outages, releases and effects are kept beside the database, so every application on it shares them.
    With `version=None` the SDK computes the version.
    """

    def __init__(
        self, sdk, database, name="shop", version="v1", executor_id=None, queues=None, custom_serializer=False
    ):
        self.sdk = Sdk.named(sdk)
        self.database = database
        self.name = name
        self.version = version
        self._queues = queues or {}
        self._options = {"executor_id": executor_id, "custom_serializer": custom_serializer}
        self._switches = database.folder / "switches.json"
        self._process = None

    def launch(self):
        """Start the process; after `kill` or `stop`, start it again."""
        self._process = SdkProcess(self.sdk)
        if self.database.dialect == "sqlite":
            # Its clock may count whole seconds. However fast the machine, this launch is later than the last.
            time.sleep(1 - time.time() % 1)
        try:
            self.version = self._process.ask(
                "launch",
                url=self.database.url,
                schema=self.database.schema,
                folder=str(self.database.folder),
                name=self.name,
                version=self.version,
                **self._options,
            )
            for queue, limits in self._queues.items():
                self.register_queue(queue, **limits)
        except BaseException:
            self.kill()
            raise
        return self

    def kill(self):
        """End the process with SIGKILL, which leaves running workflows PENDING."""
        if self._process:
            self._process.kill()
            self._process = None
            if self.database.dialect == "sqlite" and self.database.path.exists():
                # Only a connection that may write can roll back the journal of a killed transaction.
                self.database.tables()

    def stop(self):
        """End the process through the SDK's own shutdown."""
        self._process.ask("shutdown")
        self.kill()

    def __enter__(self):
        return self.launch()

    def __exit__(self, *_):
        self.kill()

    def start(self, workflow, *args, id=None, **options):
        """Start a workflow, and return its ID. Options: `timeout` in seconds, `attributes`, `user`."""
        started = self._process.ask("start", workflow=workflow, args=args, id=id, **options)
        time.sleep(0.001)  # the next is created in a later millisecond, and so stands behind it in a queue
        return started

    def enqueue(self, queue, workflow, *args, id=None, **options):
        """Enqueue a workflow, and return its ID.

        Options are those of `start`, and `priority`, `partition_key`, `delay` in seconds and `dedup`.
        """
        return self.start(workflow, *args, id=id, queue=queue, **options)

    def run(self, workflow, *args, id=None, **options):
        """Start a workflow and wait until it ends, well or badly. Returns its ID."""
        workflow_id = self.start(workflow, *args, id=id, **options)
        self.wait(workflow_id)
        return workflow_id

    def wait(self, workflow_id, *statuses):
        """Wait until the workflow has one of these statuses, by default a final one. Returns the status."""

        def reached():
            status = self.database.status(workflow_id)
            return status in (statuses or FINAL) and status

        return self._wait(reached, lambda: f"{workflow_id}, which is {self.database.status(workflow_id)}")

    def wait_for_step(self, workflow_id, name):
        """Wait until the workflow records a step of this name. A waiting sleep, recv or getEvent records
        "DBOS.sleep".
        """
        self._wait(
            lambda: any(step["function_name"] == name for step in self.database.steps(workflow_id)),
            lambda: f"step {name} of {workflow_id}",
        )

    def result(self, workflow_id):
        """Wait for the workflow, and return its output as the SDK reads it. Its error is raised as
        SdkError.
        """
        self.wait(workflow_id)
        return self._process.ask("result", id=workflow_id)

    def send(self, workflow_id, message, topic=None):
        self.call("send", workflow_id, message, topic)

    def fork(self, workflow_id, step, id=None):
        if self.sdk.language != "typescript":
            return self.call("fork_workflow", workflow_id, step, id=id)
        return self.call("fork_workflow", workflow_id, step, {"newWorkflowID": id} if id else {})

    def register_queue(self, name, **limits):
        """Register a queue.

        Limits: `concurrency`, `worker_concurrency`, `partition_concurrency`, `rate_limit=(n, seconds)`.
        """
        self._process.ask("register_queue", name=name, **limits)

    def create_schedule(self, name, cron, context=None, workflow="tick", **options):
        """Create a schedule. Options: `timezone`, `automatic_backfill`, `queue`."""
        self._process.ask(
            "create_schedule", name=name, cron=cron, context=context, workflow=workflow, **options
        )

    def call(self, method, /, *args, id=None, **kwargs):
        """Call a method of the SDK's DBOS class by its Python name, with arguments as for SdkClient.call."""
        return self._process.ask("call", method=method, args=args, kwargs=kwargs, id=id)

    def client(self, application=None):
        """Return this release's DBOSClient for the same database."""
        return SdkClient(self._process, self.database, application)

    def outage(self, step="charge", key=None):
        """Make a step fail, for one business key or for all."""
        self._switch("outages", [*self._read_switches()["outages"], [step, key]])

    def end_outage(self, step=None, key=None):
        """End every outage, those of one step, or the one that was set for this step and key."""
        outages = self._read_switches()["outages"]
        self._switch(
            "outages", [on for on in outages if step not in (None, on[0]) or key not in (None, on[1])]
        )

    def release(self, key=None):
        """Let one `blocker` finish, or all of them."""
        self._switch("released", [*self._read_switches()["released"], key])

    def effects(self):
        """Return how many times each step did its work, by step and key: `effects()["charge", "order-1"]`."""
        return self._count("effect")

    def attempts(self):
        """Return how many times each step began, by step and key, including failed and blocked attempts."""
        return self._count("attempt")

    def _count(self, kind):
        path = self.database.folder / "effects.jsonl"
        # What follows the last newline is still being written.
        lines = path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []
        return Counter((step, key) for noted, step, key in map(json.loads, lines) if noted == kind)

    def _read_switches(self):
        if self._switches.exists():
            return json.loads(self._switches.read_text())
        return {"outages": [], "released": []}

    def _switch(self, name, value):
        draft = self._switches.with_suffix(".new")
        draft.write_text(json.dumps({**self._read_switches(), name: value}))
        draft.replace(self._switches)

    def _wait(self, condition, what):
        return wait_for(condition, lambda: f"{what()}\n{self._process.log() if self._process else ''}")
