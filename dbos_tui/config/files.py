"""Reading the small text files that settings come from."""

import re
from pathlib import Path

from dbos_tui.model.errors import UsageError

PROJECT_FILE = "dbos-config.yaml"
MAX_FILE_BYTES = 256 * 1024
VARIABLE = re.compile(r"\$\{([^${}]+)\}")


def read_settings_file(path: Path) -> str | None:
    """Return the file's text, or None if it does not exist. Raise UsageError if it cannot be read."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise UsageError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 1024} KB.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}: line {line} is not UTF-8 text; save the file as UTF-8.") from None
