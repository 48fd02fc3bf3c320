"""The Python test application, for every release from 2.0: one JSON command a line on stdin."""

import base64
import contextlib
import inspect
import json
import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import dbos
import programs  # noqa: F401  (registers its workflow)
import shapes  # noqa: F401  (registers its workflows)
import workflows
import world
from dbos import DBOS, DBOSClient

POLL_SECONDS = 0.1


def given(**options):
    return {name: value for name, value in options.items() if value is not None}


def accepted(function, **options):
    """The options that this release's function knows."""
    return {name: value for name, value in options.items() if name in inspect.signature(function).parameters}


def with_id(workflow_id):
    return dbos.SetWorkflowID(workflow_id) if workflow_id else contextlib.nullcontext()


def make_serializer(kind):
    if kind == "portable":
        return dbos.DBOSPortableJSONSerializer()

    class Base85Serializer(dbos.Serializer):
        """A format that only this application can read."""

        def serialize(self, data):
            return "acme:" + base64.b85encode(pickle.dumps(data)).decode()

        def deserialize(self, serialized_data):
            return pickle.loads(base64.b85decode(serialized_data.removeprefix("acme:")))

        def name(self):
            return "acme_b85"

    return Base85Serializer()


def hasten_internal_queue():
    """No setting reaches the queue that forks and resumed workflows wait on."""
    queue = dbos._dbos._get_or_create_dbos_registry().get_internal_queue()
    for attribute in {"polling_interval_sec", "_polling_interval_sec"} & set(vars(queue)):
        vars(queue)[attribute] = POLL_SECONDS


def launch(url, schema, folder, name, version, executor_id, custom_serializer):
    world.folder = Path(folder)
    config = given(
        name=name,
        system_database_url=url,
        dbos_system_schema=schema,
        application_version=version,
        executor_id=executor_id,
        serializer=make_serializer(custom_serializer) if custom_serializer else None,
        run_admin_server=False,
        log_level="WARNING",
        notification_listener_polling_interval_sec=POLL_SECONDS,
        scheduler_polling_interval_sec=POLL_SECONDS,
    )
    DBOS(config={key: value for key, value in config.items() if key in dbos.DBOSConfig.__annotations__})
    hasten_internal_queue()
    DBOS.launch()
    return DBOS.application_version


def start(workflow, args, id, queue=None, timeout=None, attributes=None, user=None, **queueing):
    names = {"partition_key": "queue_partition_key", "delay": "delay_seconds", "dedup": "deduplication_id"}
    if workflow == "cart_add":
        function, args = workflows.Cart.ref(args[0]).add, args[1:]
    else:
        function = workflows.WORKFLOWS[workflow]
    with contextlib.ExitStack() as stack:
        if user:
            stack.enter_context(dbos.DBOSContextSetAuth(user, ["customer"]))
        if timeout:
            stack.enter_context(dbos.SetWorkflowTimeout(timeout))
        if attributes:
            stack.enter_context(dbos.SetWorkflowAttributes(attributes))
        if queueing := given(**queueing):
            stack.enter_context(dbos.SetEnqueueOptions(**{names.get(k, k): v for k, v in queueing.items()}))
        with with_id(id):
            return workflows.begin(function, args, queue)


def register_queue(name, rate_limit=None, **limits):
    register = getattr(DBOS, "register_queue", dbos.Queue)
    if rate_limit:
        limits["limiter"] = {"limit": rate_limit[0], "period": rate_limit[1]}
    queue = register(
        name, **accepted(register, polling_interval_sec=POLL_SECONDS, priority_enabled=True) | limits
    )
    if register is dbos.Queue:
        workflows.MEMORY_QUEUES[name] = queue


def create_schedule(name, cron, context, workflow, timezone=None, automatic_backfill=None, queue=None):
    DBOS.create_schedule(
        schedule_name=name,
        workflow_fn=workflows.WORKFLOWS[workflow],
        schedule=cron,
        context=context,
        **given(cron_timezone=timezone, automatic_backfill=automatic_backfill, queue_name=queue),
    )


def result(id):
    return DBOS.retrieve_workflow(id).get_result()


def call(method, args, kwargs, id, target=DBOS):
    with with_id(id):
        return getattr(target, method)(*args, **kwargs)


def client(url, schema, application, **request):
    options = accepted(DBOSClient, dbos_system_schema=schema, application_name=application)
    target = DBOSClient(system_database_url=url, **options)
    try:
        return call(**request, target=target)
    finally:
        target.destroy()


def shutdown():
    DBOS.destroy()


def decode(value):
    return datetime.fromisoformat(value["$date"]) if "$date" in value else value


def encode(value):
    if hasattr(value, "get_workflow_id"):
        return value.get_workflow_id()
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, dbos.WorkflowStatus):
        return vars(value)
    return repr(value)


COMMANDS = {
    command.__name__: command
    for command in (launch, start, register_queue, create_schedule, result, call, client, shutdown)
}


def answer(line):
    try:
        request = json.loads(line, object_hook=decode)
        reply = json.dumps({"result": COMMANDS[request["command"]](**request["arguments"])}, default=encode)
    # A cancelled workflow's error is no Exception.
    except BaseException as error:
        reply = json.dumps({"error": f"{type(error).__name__}: {error}"})
    print(reply, file=sys.__stdout__, flush=True)


if __name__ == "__main__":
    sys.stdout = sys.stderr
    # Commands run aside, so that the end of stdin is noticed even during one that blocks.
    runner = ThreadPoolExecutor(1)
    for line in sys.stdin:
        runner.submit(answer, line)
    # Waiting workflows hold threads that an ordinary exit would wait for.
    os._exit(0)
