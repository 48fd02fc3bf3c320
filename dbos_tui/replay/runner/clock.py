"""Makes `time.sleep` return at once while workflows are replayed."""

import time

real_sleep = time.sleep
_is_skipping = False


def install() -> None:
    """Replace `time.sleep` with a version that a replay can skip.

    Call this before the user's code loads, since that may import the function by name.
    """
    time.sleep = lambda seconds: real_sleep(0 if _is_skipping else seconds)


def skip_sleeps() -> None:
    global _is_skipping
    _is_skipping = True
