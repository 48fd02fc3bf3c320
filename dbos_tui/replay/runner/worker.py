"""Runs the body of one workflow, and answers its calls from the record."""

import bdb
import functools
import inspect
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from . import clock, guards, stacks
from .arguments import arguments_in
from .channel import JsonChannel
from .comparison import CHILD_RESULT, Comparison, MadeCall, RunnerVerdict
from .event_loop import WatchedLoop, has_foreign_threads
from .sdk import DisconnectedSdk

_BUILT_IN_FORMATS = (None, "py_pickle", "portable_json")
_DEBUGGER_SKIPS = ("dbos.*", f"{__package__}.*", "asyncio.*", "concurrent.*", "sqlalchemy.*", "threading")


def effect_reason(effect: str) -> str:
    return f"the body {effect} outside a step, which every recovery repeats"


def report(outcome: RunnerVerdict, comparison: Comparison | None = None) -> dict[str, Any]:
    """Return a verdict as it is sent to dbos-tui."""
    answered = sorted(comparison.answered.copy().values()) if comparison else []
    following = outcome.next._asdict() if outcome.next else None
    return outcome._asdict() | {"next": following, "steps": [call._asdict() for call in answered]}


class _Matched(BaseException):
    """Raised to leave the event loop when the replay matches, and none of its threads or tasks is running."""


class WorkflowRun:
    """The replay of one workflow in a worker process.

    `run` returns only if the process can be reused for another workflow, and otherwise ends the process.
    """

    def __init__(
        self, sdk: DisconnectedSdk, history: dict[str, Any], channel: JsonChannel, debug: bool
    ) -> None:
        self._sdk, self._channel, self._debug = sdk, channel, debug
        self._workflow: dict[str, Any] = history["workflow"]
        self._context: Any = None  # the SDK's, which counts the function IDs
        self._comparison = Comparison(history["steps"], lambda: self._context.function_id)
        results = (step for step in history["steps"] if step["function_name"] == CHILD_RESULT)
        self._child_results = {step["child_workflow_id"]: step for step in results}
        self._loop = WatchedLoop(self._on_quiet)
        self._finishing = threading.Lock()
        self._before_timeout: RunnerVerdict | None = None
        self._body_location: str | None = None

    def run(self) -> None:
        guards.on_effect = lambda effect: self._give_up(effect_reason(effect))
        guards.on_unsupported = self._give_up
        registered = self._sdk.dbos._registry.workflow_info_map.get(self._workflow["name"])
        if reason := self._why_it_cannot_start(registered):
            self._channel.send(report(RunnerVerdict("unknown", reason)))
            self._loop.close()
            return
        body = getattr(registered, "__orig_func")
        setattr(registered, "__orig_func", self._watched(body))
        self._connect_sdk()
        self._loop.call_soon(self._start)
        try:
            self._loop.run_forever()
        except _Matched:
            self._loop.close()
            setattr(registered, "__orig_func", body)
            self._channel.send(report(self._comparison.conclude(self._body_location), self._comparison))

    def _why_it_cannot_start(self, registered: object) -> str | None:
        name, owner = self._workflow["name"], self._workflow.get("application_name")
        code_owner = self._sdk.application_name
        if owner and code_owner and owner != code_owner:
            return f"it belongs to the application {owner}, and this code is {code_owner}"
        if registered is None:
            return f"the code registers no workflow named {name} before DBOS.launch()"
        rows = (self._workflow, *self._comparison.recorded.values())
        formats = {row["serialization"] for row in rows} - {
            *_BUILT_IN_FORMATS,
            self._sdk.dbos._serializer.name(),
        }
        return f"the code configures no serializer named {min(formats)}" if formats else None

    def _connect_sdk(self) -> None:
        names = {number: step["function_name"] for number, step in self._comparison.recorded.items()}
        self._sdk.scratch.load(self._workflow, names)
        self._sdk.dbos._executor_field = self._loop.executor
        self._sdk.modules["_utils"].GlobalParams.app_version = self._workflow["application_version"] or ""
        database = self._sdk.scratch.sdk_view
        database.check_operation_execution = database._check_operation_execution_txn = self._check_step
        database._record_operation_result_txn = self._record_step
        database.check_workflow_result = self._check_child_result
        database.record_get_result = self._record_child_result
        database.update_workflow_outcome = lambda *_, **__: self._fail(sys.exc_info()[1])

    def _start(self) -> None:
        def recover() -> None:
            try:
                self._sdk.recover(self._workflow["workflow_uuid"])
            except Exception as error:  # such as an instance of a class that is not registered
                self._give_up(f"the SDK cannot start it: {error}")

        self._sdk.dbos._background_event_loop.set_main_loop()
        self._loop.executor.submit(recover)

    def _watched(self, body: Any) -> Any:
        """Wrap the workflow function to report its return or error, then block so that the SDK never sees
        it end.
        """
        if (code := getattr(inspect.unwrap(body), "__code__", None)) is not None:
            self._body_location = stacks.location([stacks.StackEntry(code.co_filename, code.co_firstlineno)])

        def run_body(*args: Any, **kwargs: Any) -> None:
            try:
                self._enter_body()()
                body(*args, **kwargs)
            except BaseException as error:
                self._fail(error)
            self._comparison.has_returned = True
            self._loop.park_thread()

        async def run_async_body(*args: Any, **kwargs: Any) -> None:
            try:
                self._enter_body()()
                await body(*args, **kwargs)
            except BaseException as error:
                self._fail(error)
            self._comparison.has_returned = True
            await self._loop.create_future()

        return functools.wraps(body)(run_async_body if inspect.iscoroutinefunction(body) else run_body)

    def _enter_body(self) -> Callable[[], None]:
        """Restrict the scratch database, and return what to call just before the workflow function.

        That starts the debugger if one was asked for, and otherwise does nothing.
        """
        self._context = self._current_context()
        self._sdk.scratch.close_to_body()
        if not self._debug:
            return lambda: None
        import pdb

        # A .pdbrc would be code from the current folder.
        return pdb.Pdb(skip=_DEBUGGER_SKIPS, nosigint=True, readrc=False).set_trace

    def _current_context(self) -> Any:
        return self._sdk.modules["_context"].get_local_dbos_context()

    def _check_step(self, workflow_id: str, function_id: int, function_name: str, *_: Any, **__: Any) -> Any:
        if workflow_id != self._workflow["workflow_uuid"]:
            self._give_up("the body runs another workflow that is not its child")
        return self._answer(function_id, function_name) | {"child_shard_key": None}

    def _record_step(self, result: dict[str, Any], *_: Any, **__: Any) -> None:
        """Stand in for the SDK's write of a step, and treat it as a call to compare with the recorded
        steps.

        The SDK writes a new patch's marker this way, without looking for a record first.
        """
        self._answer(result["function_id"], result["function_name"])

    def _check_child_result(self, workflow_id: str, *_: Any, **__: Any) -> Any:
        """Return or raise the result that the workflow recorded for this child."""
        context, step = self._current_context(), self._child_results.get(workflow_id)
        if context is None:
            self._give_up("the body waits for a workflow from a thread of its own")
        if context is not self._context and context.workflow_id != self._workflow["workflow_uuid"]:
            # The child was called directly, so the ID after its start is reserved for its result.
            step = self._answer(context.parent_workflow_fid + 1, CHILD_RESULT)
        elif step is None:
            step = self._answer(None, CHILD_RESULT)
        serialization, serializer = self._sdk.modules["_serialization"], self._sdk.dbos._serializer
        if step["error"] is not None:
            raise serialization.deserialize_exception(step["error"], step["serialization"], serializer)
        return serialization.deserialize_value(step["output"], step["serialization"], serializer)

    def _record_child_result(
        self, _id: str, _out: Any, _error: Any, _tag: Any, ctx: Any = None, **_: Any
    ) -> None:
        if ctx is None:
            ctx = self._context
            ctx.function_id += 1
        self._answer(ctx.function_id, CHILD_RESULT)

    def _answer(self, function_id: int | None, name: str) -> dict[str, Any]:
        """Return the recorded step for a call that the replayed code makes. If there is none, this never
        returns.
        """
        stack = stacks.current()
        arguments = None if name == CHILD_RESULT else arguments_in(stacks.sdk_entry_frame(stack, name))
        if outcome := self._comparison.note(MadeCall(function_id, name, arguments, stacks.location(stack))):
            self._finish(self._before_timeout or outcome)
        if function_id is not None and function_id in self._comparison.recorded:
            return self._comparison.recorded[function_id]
        return self._stop_at_unrecorded_call()

    def _stop_at_unrecorded_call(self) -> NoReturn:
        if threading.current_thread() is not threading.main_thread():
            self._loop.park_thread()
        # A synchronous step in an asynchronous body has blocked the event loop for good.
        while self._loop.executor.at_work:
            clock.real_sleep(0.001)
        self._finish(self._comparison.conclude(self._body_location))

    def _on_quiet(self, is_idle: bool, next_timer: float | None) -> None:
        comparison = self._comparison
        has_stopped = comparison.has_returned or bool(comparison.unrecorded)
        if has_stopped and not comparison.left_over():
            if is_idle and not has_foreign_threads():
                raise _Matched
            self._finish(comparison.conclude(self._body_location))
        if not is_idle:
            return
        if next_timer is not None and not comparison.has_returned:
            if has_stopped and not self._before_timeout:
                # The original may have given up on that call. If it did not, what follows is our own doing.
                self._before_timeout = comparison.conclude(self._body_location)
            self._loop.skip(next_timer)
        elif has_stopped:
            self._finish(self._before_timeout or comparison.conclude(self._body_location))
        elif not has_foreign_threads():
            self._give_up("the body waits for something that is not a step")

    def _fail(self, error: BaseException | None) -> NoReturn:
        if error is None or isinstance(error, bdb.BdbQuit):
            self._give_up("it was stopped before it came to an end")
        if not self._sdk.has_configuration and (name := _global_never_set(error)):
            self._give_up(f"importing the code does not set {name}; give --code the script that launches it")
        try:
            message = str(error).partition("\n")[0]
        except Exception:
            message = ""
        what = "the body raised" if self._context else "before the body began, the SDK raised"
        reason = f"{what} {type(error).__name__}" + (f": {message[:300]}" if message else "")
        location = stacks.location(stacks.of_error(error)) or self._body_location
        self._finish(
            self._before_timeout or RunnerVerdict("fails", reason, location, stack=stacks.format_error(error))
        )

    def _give_up(self, reason: str) -> NoReturn:
        self._finish(RunnerVerdict("unknown", reason, stacks.location(stacks.current())))

    def _finish(self, outcome: RunnerVerdict) -> NoReturn:
        self._finishing.acquire()
        try:
            guards.flush_output()
            self._channel.send(report(outcome, self._comparison) | {"is_last": True})
        finally:
            os._exit(0)


def _global_never_set(error: BaseException) -> str | None:
    """Return the name in a NameError, if its module sets it in code that did not run."""
    if not isinstance(error, NameError):
        return None
    with suppress(OSError, SyntaxError), open(stacks.of_error(error)[0].file, "rb") as source:
        if error.name in compile(source.read(), "", "exec").co_names:
            return error.name
    return None
