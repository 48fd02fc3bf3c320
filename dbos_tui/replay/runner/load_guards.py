"""Keeps the user's code from serving requests, or launching in another process, while it loads."""

import os
import socket
import sys
from typing import Any

_NO_SDK = os.path.join(os.path.dirname(__file__), "no_sdk")
_LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}


def install() -> None:
    """Guard the loading of the user's code: its subprocesses get no SDK, and its servers bind free local
    ports.

    Call this once the SDK is imported.
    """
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [_NO_SDK, os.environ.get("PYTHONPATH")]))
    sys.path.insert(0, _NO_SDK)  # multiprocessing gives its children this list
    sys.addaudithook(_refuse_unguarded_process)
    real_bind = socket.socket.bind

    def bind_elsewhere(self: socket.socket, address: Any) -> None:
        """Take a free local port, so that no client reaches it and a running copy is not in the way."""
        is_server = self.family in _LOOPBACK and address[1] != 0
        real_bind(self, (_LOOPBACK[self.family], 0) if is_server else address)

    socket.socket.bind = bind_elsewhere  # type: ignore[method-assign, assignment]


def _refuse_unguarded_process(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "os.exec":
        raise PermissionError("a replay cannot follow os.exec; give --code the module with the workflows")
    if event in ("subprocess.Popen", "os.posix_spawn"):
        environment = os.environ if arguments[-1] is None else arguments[-1]
        if _NO_SDK not in str(environment.get("PYTHONPATH", "")):
            raise PermissionError("during a replay, a process that the code starts must inherit PYTHONPATH")
