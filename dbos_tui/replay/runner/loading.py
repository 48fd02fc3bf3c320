"""Loads the user's code until it calls `DBOS.launch()`, then hands over to the supervisor."""

import asyncio
import importlib
import inspect
import json
import os
import select
import signal
import sys
import threading
import traceback
import types
from typing import Any, NoReturn

from . import clock, guards, load_guards, stacks
from .channel import JsonChannel
from .sdk import DisconnectedSdk, UnsupportedSdk
from .supervisor import Supervisor


def main(settings_json: str) -> NoReturn:
    settings = json.loads(settings_json)
    for fd in settings["fds"]:
        os.set_inheritable(fd, False)
    channel = JsonChannel(*settings["fds"])
    threading.Thread(target=_exit_with_parent, args=(channel,), daemon=True).start()
    loader = _Loader(settings, channel)
    try:
        loader.load()
    except UnsupportedSdk as error:
        channel.send({"unsupported": str(error)})
    except SystemExit as request:
        status = request.code if isinstance(request.code, int) else int(request.code is not None)
        if isinstance(request.code, str):
            print(request.code, file=sys.stderr)
        loader.fail(f"it exited with status {status} before DBOS.launch()")
    except BaseException as error:
        print(stacks.format_error(error), file=sys.stderr)
        loader.fail(f"it raised {type(error).__name__}")
    os._exit(1)


def _exit_with_parent(channel: JsonChannel) -> None:
    """End every process of the replay if dbos-tui is killed while the code is still loading."""
    watcher = select.poll()
    watcher.register(channel.incoming, select.POLLHUP)
    watcher.poll()
    os.killpg(0, signal.SIGKILL)


class _Loader:
    def __init__(self, settings: dict[str, Any], channel: JsonChannel) -> None:
        self._settings, self._channel = settings, channel
        self._pid = os.getpid()
        self._launching = threading.Lock()
        self._script: types.ModuleType | None = None

    def load(self) -> NoReturn:
        for name in [name for name in os.environ if name.startswith("DBOS__")]:
            del os.environ[name]  # DBOS Cloud's settings would override the configuration
        guards.on_effect = self._refuse_step
        self._sdk = DisconnectedSdk(on_launch=self._launch)
        load_guards.install()
        clock.install()
        target = self._settings["target"]
        sys.argv[:] = [target]
        if self._settings["is_file"]:
            self._run_script(target)
        else:
            sys.path.insert(0, self._settings["import_folder"])
            self._import(target)
        self._launch()

    def fail(self, reason: str) -> NoReturn:
        guards.flush_output()
        self._channel.send({"failed": reason})
        os._exit(1)

    def _refuse_step(self, effect: str) -> NoReturn:
        place = stacks.location(stacks.current())
        self.fail(
            f"it {effect} while it loads" + (f", at {place}" if place else "") + ", and no step may run"
        )

    def _run_script(self, path: str) -> None:
        self._script = sys.modules["__main__"] = types.ModuleType("__main__")
        self._script.__file__ = path
        root = os.path.dirname(path)
        packages: list[str] = []
        while os.path.exists(os.path.join(root, "__init__.py")):
            root, name = os.path.split(root)
            packages.insert(0, name)
        # In a package it runs as with `python -m`, so that its relative imports work.
        self._script.__package__ = ".".join(packages) or None
        sys.path[:0] = [root, self._settings["import_folder"]]
        sys.path.append(os.path.dirname(path))
        with open(path, "rb") as file:
            source = file.read()
        exec(compile(source, path, "exec", dont_inherit=True), vars(self._script))

    def _import(self, target: str) -> None:
        name, _, function = target.partition(":")
        module = importlib.import_module(name)
        if not function:
            return
        entry = getattr(module, function)
        if not inspect.isroutine(entry):  # such as the `main:app` that a web server is given
            self.fail(f"{function} is not a function; name the module alone, as --code {name}")
        if inspect.iscoroutine(result := entry()):
            asyncio.run(result)

    def _launch(self) -> NoReturn:
        """Stand in for `DBOS.launch()`. It never returns, so the application goes no further."""
        if os.getpid() != self._pid:
            os._exit(0)  # a process that the code forked
        self._launching.acquire()
        # A new thread has none of the code's stack, context or event loop.
        threading.Thread(target=self._hand_over).start()
        guards.block_forever()

    def _hand_over(self) -> None:
        try:
            self._finish_imports()
            guards.flush_output()
            if guards.fork_without_threads() == 0:
                self._sdk.prepare()  # only now, so that no thread of the code sees a launched SDK
                Supervisor(self._sdk, self._channel, self._settings).serve()
        except BaseException:
            traceback.print_exc()
            guards.flush_output()
        finally:
            os._exit(0)  # which ends the threads and connections of the code

    def _finish_imports(self) -> None:
        """Register the loaded code as both `__main__` and its module name, so that pickles find their
        classes.
        """
        # The imports that led to `DBOS.launch()` never end, and importing those modules again would wait.
        getattr(importlib, "_bootstrap")._module_locks.clear()  # noqa: B009
        if self._script is None:
            sys.modules["__main__"] = sys.modules[self._settings["target"].partition(":")[0]]
            return
        stem = os.path.splitext(self._settings["target"])[0]
        for folder in sys.path:
            parts = os.path.relpath(stem, folder or ".").split(os.sep)
            if all(part.isidentifier() for part in parts) and parts[0] not in sys.stdlib_module_names:
                sys.modules.setdefault(".".join(parts), self._script)
