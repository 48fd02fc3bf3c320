"""Takes histories from dbos-tui, gives them to workers, and holds each to its time limit."""

import faulthandler
import gc
import json
import logging
import os
import select
import signal
import sys
import time
import traceback
from contextlib import suppress
from typing import Any

from . import clock, guards, kernel_guards, stacks
from .channel import JsonChannel
from .comparison import RunnerVerdict
from .sdk import DisconnectedSdk
from .worker import WorkflowRun, effect_reason, report

# Every replay leaves its threads blocked, so a worker is replaced after this many.
RUNS_PER_WORKER = 40
SECONDS_PER_STEP = 0.01
USED_WORKER_SECONDS = 1.0


class Supervisor:
    def __init__(self, sdk: DisconnectedSdk, channel: JsonChannel, settings: dict[str, Any]) -> None:
        self._sdk, self._channel = sdk, channel
        self._debug, self._time_limit = settings["debug"], settings["time_limit"]
        self._worker: _Worker | None = None
        self._runs_per_worker = RUNS_PER_WORKER
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGTERM, signal.SIGCHLD, *kernel_guards.EFFECT_OF_SIGNAL):
            signal.signal(number, signal.SIG_DFL)
        logging.disable()  # a handler may write to a file or the network, and a log line is no finding
        self._guards = guards.Guards(keep=(channel.incoming, channel.outgoing))
        kernel_guards.forbid_connections_and_programs()
        if not self._debug:  # the debugger's output may go to a file
            kernel_guards.forbid_file_growth()
        gc.freeze()  # so that a worker copies fewer pages

    def serve(self) -> None:
        self._channel.send({"ready": True})
        while (history := self._channel.receive()) is not None:
            self._channel.send(self._replay(history))
        os.killpg(0, signal.SIGKILL)

    def _replay(self, history: dict[str, Any]) -> dict[str, Any]:
        """Replay one workflow in a worker process, and return the verdict.

        Any verdict but a match from a reused worker is checked in a new one, as a lock may still be held
        there.
        """
        allowance = SECONDS_PER_STEP * len(history["steps"])
        if self._worker:
            result = self._ask(self._worker, history, USED_WORKER_SECONDS + allowance)
            if result["replay"] == "matches" or "is_last" not in result:
                return result
            if "timed_out" in result:
                self._runs_per_worker //= 2
        self._worker = _Worker(self._work)
        return self._ask(self._worker, history, None if self._debug else self._time_limit + allowance)

    def _ask(self, worker: "_Worker", history: dict[str, Any], seconds: float | None) -> dict[str, Any]:
        worker.runs += 1
        with suppress(BrokenPipeError):
            worker.channel.send(history)
        watched = [worker.channel.incoming, self._guards.trap.fileno(), self._channel.incoming]
        ready = _readable(watched, seconds)
        if self._channel.incoming in ready:  # dbos-tui sends nothing while it waits, so it has gone
            os.killpg(0, signal.SIGKILL)
        if worker.channel.incoming not in ready:
            worker.signal(signal.SIGTERM)  # it answers with its stacks
        output = worker.read_answer()
        used_trap = self._guards.empty_trap()
        result: dict[str, Any] | None = None
        with suppress(ValueError):
            result = json.loads(output)
        if result and not used_trap:
            if "is_last" in result or worker.runs >= self._runs_per_worker:
                self._end(worker)
            return result
        reason = self._why_it_ended(self._end(worker), used_trap, timed_out=not ready)
        stopped = report(RunnerVerdict("unknown", reason, stacks.location(stacks.of_dump(output))))
        return stopped | {"is_last": True} | ({} if ready else {"timed_out": True})

    def _end(self, worker: "_Worker") -> int:
        self._worker = None
        status = worker.end()
        self._guards.empty_trap()
        return status

    def _why_it_ended(self, status: int, used_trap: bool, *, timed_out: bool) -> str:
        if used_trap:
            return effect_reason(guards.USES_OLD_DESCRIPTOR)
        if timed_out:
            return f"the body was still running after the time limit of {self._time_limit:g} s"
        if status >= 0:
            return f"the body ended its process, with status {status}"
        if effect := kernel_guards.EFFECT_OF_SIGNAL.get(signal.Signals(-status)):
            return effect_reason(effect)
        return f"the body crashed its process, with {signal.Signals(-status).name}"

    def _work(self, channel: JsonChannel) -> None:
        self._channel.close()
        faulthandler.enable(channel.outgoing)
        for number in (signal.SIGTERM, *kernel_guards.EFFECT_OF_SIGNAL):
            faulthandler.register(number, channel.outgoing, chain=True)
        self._guards.watch_cut_descriptors()
        clock.skip_sleeps()
        finished = []  # collecting a run would run the `finally` blocks of its coroutines
        while (history := channel.receive()) is not None:
            finished.append(WorkflowRun(self._sdk, history, channel, self._debug))
            finished[-1].run()


class _Worker:
    """A forked process that runs `work`."""

    def __init__(self, work: Any) -> None:
        requests, answers = os.pipe(), os.pipe()
        self.runs = 0
        self._pid = guards.fork_without_threads()
        if self._pid == 0:
            try:
                os.close(requests[1])
                work(JsonChannel(requests[0], answers[1]))
            except BaseException:
                traceback.print_exc()
                sys.stderr.flush()
            finally:
                os._exit(1)
        os.close(requests[0])
        os.close(answers[1])
        self.channel = JsonChannel(answers[0], requests[1])

    def read_answer(self) -> str:
        """Return the worker's verdict as JSON text, or all that the worker wrote before it died."""
        output, deadline = bytearray(), time.monotonic() + 5
        while _readable([self.channel.incoming], max(deadline - time.monotonic(), 0)):
            output += (chunk := os.read(self.channel.incoming, 1 << 16))
            if not chunk or (output.startswith(b"{") and chunk.endswith(b"\n")):
                break
        return output.decode(errors="replace")

    def signal(self, number: int) -> None:
        os.kill(self._pid, number)

    def end(self) -> int:
        """Kill the worker process, and return its exit status, which is negative for a signal."""
        self.signal(signal.SIGKILL)
        self.channel.close()
        return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])


def _readable(descriptors: list[int], seconds: float | None) -> list[int]:
    watcher = select.poll()
    for fd in descriptors:
        watcher.register(fd, select.POLLIN)
    return [fd for fd, _ in watcher.poll(None if seconds is None else seconds * 1000)]
