"""Lets a long-running command outlast a lost connection, as in a restart or failover of Postgres."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

from dbos_tui.model.errors import CommitUnknown, Unreachable
from dbos_tui.reads.inspector import Inspector

T = TypeVar("T")

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.2, 2.0


def reconnecting(
    inspector: Inspector,
    attempt: Callable[[], T],
    deadline: float = math.inf,
    pause: Callable[[str, float], None] | None = None,
) -> T:
    """Return `attempt()`, calling it again while the database is unreachable, until `deadline`.

    The deadline is on the monotonic clock. `attempt` must be safe to repeat. Connect before calling this,
    so that a wrong address fails at once. `pause` gets the cause and the seconds to wait, and may raise.
    """
    seconds = FIRST_PAUSE_SECONDS
    while True:
        try:
            return attempt()
        except CommitUnknown:
            raise
        except Unreachable as lost:
            if (left := deadline - time.monotonic()) <= 0:
                raise
            if pause:
                pause(str(lost), min(seconds, left))
            else:
                _say_and_sleep(inspector, f"{lost} (trying again)", min(seconds, left), seconds)
        seconds = min(seconds * 2, LONGEST_PAUSE_SECONDS)


def _say_and_sleep(inspector: Inspector, text: str, seconds: float, backoff: float) -> None:
    if backoff == FIRST_PAUSE_SECONDS:
        inspector.report(text)
    with inspector.progress(text):
        time.sleep(seconds)
