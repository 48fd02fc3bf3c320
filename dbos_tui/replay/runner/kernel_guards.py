"""Has the kernel stop what native code does behind Python's back. The process then dies of a signal."""

import ctypes
import os
import resource
import signal
import struct
import sys

from . import guards

EFFECT_OF_SIGNAL = {
    signal.SIGSYS: f"{guards.CONNECTS} or {guards.STARTS_PROCESS}",
    signal.SIGXFSZ: guards.WRITES_FILE,
}
# The numbers of connect, execve and execveat on Linux.
_SYSTEM_CALLS = {"x86_64": (42, 59, 322), "aarch64": (203, 221, 281)}
_LOAD_CALL_NUMBER, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _TRAP = 0x7FFF0000, 0x00030000
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER = 22, 38, 2


def forbid_file_growth() -> None:
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


def forbid_connections_and_programs() -> None:
    """Install a seccomp filter, where there is one. Elsewhere only the guards in Python hold."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    numbers = _SYSTEM_CALLS.get(os.uname().machine)
    if sys.platform != "linux" or numbers is None or struct.calcsize("P") != 8:
        return
    instructions = [(_LOAD_CALL_NUMBER, 0, 0, 0)]
    for number in numbers:
        instructions += [(_JUMP_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _TRAP)]
    instructions.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in instructions))
    program = ctypes.create_string_buffer(struct.pack("HP", len(instructions), ctypes.addressof(code)))
    prctl = ctypes.CDLL(None).prctl
    prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
    prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(program), 0, 0)
