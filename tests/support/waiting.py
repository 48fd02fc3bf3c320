"""Waiting for a condition, or for a turn among the test processes."""

import fcntl
import time
from contextlib import contextmanager

TIMEOUT_SECONDS = 90


def wait_for(condition, what=None, timeout=TIMEOUT_SECONDS):
    """Return the condition's first true value. `what` is text for the failure, or a function giving it."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while not (value := condition()):
        if time.monotonic() > deadline:
            described = what() if callable(what) else what or condition.__qualname__
            raise AssertionError(f"Waited {timeout} s in vain for {described}")
        time.sleep(pause)
        pause = min(pause * 1.3, 0.2)
    return value


@contextmanager
def file_lock(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
