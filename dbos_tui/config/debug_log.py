"""`--debug-log FILE`: statements, timings and where errors arose. It is safe to attach to a bug report."""

import logging
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from dbos_tui import __version__
from dbos_tui.model.errors import UsageError


class _Formatter(logging.Formatter):
    def formatException(self, info: "logging._SysExcInfoType") -> str:
        """Format a traceback without its message, which can quote a payload or a password."""
        kind, _, trace = info
        return "".join(traceback.format_tb(trace)) + (kind.__qualname__ if kind else "")


@contextmanager
def debug_log(path: str) -> Iterator[None]:
    """Append this package's debug records to a private file for the duration of the block."""
    try:
        descriptor = os.open(os.path.expanduser(path), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    except OSError as error:
        raise UsageError(f"--debug-log: {path} cannot be written: {error.strerror}") from None
    logger = logging.getLogger("dbos_tui")
    with open(descriptor, "w", encoding="utf-8", errors="backslashreplace") as file:
        handler = logging.StreamHandler(file)
        handler.setFormatter(_Formatter("%(asctime)s [%(threadName)s] %(message)s"))
        logger.addHandler(handler)
        logger.setLevel(logging.DEBUG)
        logger.debug("dbos-tui %s", __version__)
        try:
            yield
        except Exception:
            logger.debug("it ended with an error", exc_info=True)
            raise
        finally:
            logger.removeHandler(handler)
            logger.setLevel(logging.NOTSET)
