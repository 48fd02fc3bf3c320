"""A report of an unexpected error that is safe to share.

Exception messages, notes, locals and the command line can hold a password or a payload, so it has none.
"""

import platform
import tempfile
import traceback
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from dbos_tui import __version__
from dbos_tui.config.folders import state_folder

_LIBRARIES = ("textual", "rich", "psycopg", "croniter")


def write_crash_report(error: BaseException) -> Path | None:
    """Write a report to the state folder. Return its path, or None if it cannot be written."""
    report = "\n".join([*_versions(), *_exceptions(error), ""])
    prefix = f"crash-{datetime.now(UTC):%Y%m%d-%H%M%S}-"
    try:
        state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, path = tempfile.mkstemp(".txt", prefix, state_folder())
        with open(descriptor, "w", encoding="utf-8", errors="backslashreplace") as file:
            file.write(report)
    except OSError:
        return None
    return Path(path)


def where_raised(error: BaseException) -> str:
    """Return the types and stack frames of an error and its causes, without their messages."""
    return "\n".join(_exceptions(error))


def _versions() -> Iterator[str]:
    from importlib import metadata

    yield f"dbos-tui {__version__}"
    yield f"Python {platform.python_version()} on {platform.platform()}"
    for library in _LIBRARIES:
        installed = next(iter(metadata.distributions(name=library)), None)
        yield f"{library} {installed.version if installed else 'is not installed'}"


def _exceptions(outermost: BaseException) -> Iterator[str]:
    pending: list[tuple[str, object]] = [("Raised", outermost)]
    seen = set()
    while pending:
        relation, error = pending.pop()
        if not isinstance(error, BaseException) or id(error) in seen:
            continue
        seen.add(id(error))
        yield f"\n{relation}: {type(error).__module__}.{type(error).__qualname__}"
        for frame, line in traceback.walk_tb(error.__traceback__):
            yield f"  {frame.f_code.co_filename}:{line} in {frame.f_code.co_qualname}"
        if isinstance(error, BaseExceptionGroup):
            pending += [("In the group", member) for member in reversed(error.exceptions)]
        pending += [("While handling", error.__context__), ("Caused by", error.__cause__)]
        pending.append(("Wrapping", vars(error).get("error")))  # as Textual's WorkerFailed does
