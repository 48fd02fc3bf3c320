"""Stops a workflow body from opening a connection, starting a process or writing a file."""

import fcntl
import importlib
import os
import socket
import sqlite3
import stat
import sys
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, NoReturn

CONNECTS = "opens a connection"
STARTS_PROCESS = "starts a process"
WRITES_FILE = "writes a file"
USES_OLD_DESCRIPTOR = "uses a connection or file that was opened while the code loaded"

_EVENTS = {
    CONNECTS: "socket.connect socket.sendto socket.sendmsg socket.getaddrinfo socket.gethostbyname"
    " socket.gethostbyaddr socket.getnameinfo",
    STARTS_PROCESS: "subprocess.Popen os.system os.exec os.posix_spawn os.spawn os.fork os.forkpty",
    "signals a process": "os.kill os.killpg",
    "writes to the system log": "syslog.syslog",
    "changes a file": "os.remove os.rename os.rmdir os.truncate os.chmod os.chown os.chflags os.link"
    " os.symlink os.utime os.setxattr os.removexattr",
}
_EFFECT_OF_EVENT = {event: effect for effect, events in _EVENTS.items() for event in events.split()}
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# Native code raises no audit events. These are the Python functions that lead to it.
_NATIVE_ENTRIES = (
    ("psycopg.connection", None, "conninfo_attempts", CONNECTS),
    ("psycopg.connection_async", None, "conninfo_attempts_async", CONNECTS),
    ("psycopg", "Connection", "wait", USES_OLD_DESCRIPTOR),
    ("psycopg", "AsyncConnection", "wait", USES_OLD_DESCRIPTOR),
    ("psycopg2", None, "_connect", CONNECTS),
    ("_posixsubprocess", None, "fork_exec", STARTS_PROCESS),
    ("os", None, "mkfifo", WRITES_FILE),
    ("os", None, "mknod", WRITES_FILE),
)
_SQL_METHODS = frozenset({"execute", "executemany", "executescript", "commit"})
_IO_METHODS = frozenset({"write", "writelines", "send", "sendall", "recv", "recv_into", "truncate"})

own_connections: list[sqlite3.Connection] = []


def _refuse(effect: str) -> NoReturn:
    raise PermissionError(f"stopped by the replay: this {effect}")


# Each phase of the runner sets what happens next. Neither returns.
on_effect: Callable[[str], NoReturn] = _refuse
on_unsupported: Callable[[str], NoReturn] = _refuse


def block_forever() -> NoReturn:
    """Stop this thread. Raising would run the `except` and `finally` blocks of the user's code."""
    while True:
        threading.Event().wait()


def fork_without_threads() -> int:
    """Fork, and keep libraries from starting their threads again in the child, as OpenTelemetry does."""
    start = threading.Thread.start
    threading.Thread.start = lambda self: None  # type: ignore[method-assign]
    try:
        return os.fork()
    finally:
        threading.Thread.start = start  # type: ignore[method-assign]


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()


class Guards:
    """Keeps replayed code from having side effects.

    It redirects open sockets, pipes and writable files, except `keep`, to a socket of its own, `trap`.
    From then on it stops new connections, writes and programs.
    """

    def __init__(self, keep: Collection[int]) -> None:
        global on_effect
        on_effect = _refuse
        self.supervisor_pid = os.getpid()
        descriptors = [fd for fd in _outward_descriptors() if fd not in keep]
        # Each now leads to the trap, so that not even native code can use it unseen.
        self.trap, self._entrance = socket.socketpair()
        self.trap.setblocking(False)
        for fd in descriptors:
            os.dup2(self._entrance.fileno(), fd)
        self._cut = frozenset(descriptors)
        for entry in _NATIVE_ENTRIES:
            _block(*entry)
        sys.addaudithook(self._audit)

    def watch_cut_descriptors(self) -> None:
        """Install a profiler that catches a call on a disconnected socket or file, so that its line is
        known.
        """
        if self._cut:
            threading.setprofile(self._profile)
            sys.setprofile(self._profile)

    def empty_trap(self) -> bool:
        """Discard what the code wrote to its disconnected sockets and files. Return whether it wrote
        anything.
        """
        was_used = False
        with suppress(BlockingIOError):
            while self.trap.recv(65536):
                was_used = True
        return was_used

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if effect := _EFFECT_OF_EVENT.get(event):
            if not (event in ("os.fork", "os.kill", "os.killpg") and os.getpid() == self.supervisor_pid):
                on_effect(effect)
        elif _writes_file(event, arguments):
            on_effect(WRITES_FILE)
        elif event == "sqlite3.connect" and arguments[0] != ":memory:":
            on_effect(CONNECTS)
        elif event == "socket.bind" and not (isinstance(arguments[1], tuple) and arguments[1][1] == 0):
            on_effect("listens for connections")  # urllib3 binds port 0 to see whether there is IPv6

    def _profile(self, _frame: object, event: str, function: Any) -> None:
        if event != "c_call":
            return
        name = function.__name__
        if name in _SQL_METHODS:
            connection = function.__self__
            connection = connection.connection if isinstance(connection, sqlite3.Cursor) else connection
            if isinstance(connection, sqlite3.Connection) and connection not in own_connections:
                on_effect(USES_OLD_DESCRIPTOR)
        elif name in _IO_METHODS and _descriptor_of(function.__self__) in self._cut:
            on_effect(USES_OLD_DESCRIPTOR)


def _writes_file(event: str, arguments: tuple[Any, ...]) -> bool:
    if event == "os.mkdir":
        return not os.path.isdir(arguments[0])
    if event != "open" or isinstance(arguments[0], int):
        return False
    return bool(arguments[2] & _WRITE_FLAGS) and arguments[0] != os.devnull


def _descriptor_of(stream: Any) -> int | None:
    try:
        return int(getattr(stream, "owner", stream).fileno())  # a TLS stream names its socket as `owner`
    except Exception:
        return None


def _outward_descriptors() -> list[int]:
    """Return the open sockets, pipes and writable files, except copies of the standard streams."""
    standard = [os.fstat(fd) for fd in (0, 1, 2)]
    found = []
    for fd in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):  # the listing's own descriptor is closed by now
            status = os.fstat(fd)
            is_writable = fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
            is_stream = stat.S_ISSOCK(status.st_mode) or stat.S_ISFIFO(status.st_mode)
            if (is_writable or is_stream) and not any(os.path.samestat(status, each) for each in standard):
                found.append(fd)
    return found


def _block(module: str, class_name: str | None, function: str, effect: str) -> None:
    try:
        owner: Any = importlib.import_module(module)  # a body may be the first to import it
    except ImportError:
        return
    owner = getattr(owner, class_name, None) if class_name else owner
    if hasattr(owner, function):
        setattr(owner, function, lambda *_, **__: on_effect(effect))
