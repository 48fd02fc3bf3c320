"""Works out which code a replay loads, and which Python runs it."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from dbos_tui.model.errors import UsageError

_MODULE = re.compile(r"[^\W\d]\w*(\.\w+)*(:[^\W\d]\w*)?")
_PROJECT_MARKERS = ("pyproject.toml", "dbos-config.yaml", ".git")


@dataclass(frozen=True)
class UserCode:
    name: str  # as it was given
    target: str  # the absolute path of a script, a module, or `module:function`
    is_file: bool
    folder: Path  # the working folder, from which modules are imported too
    python: str


def find_code(name: str, python: str | None = None, folder: Path | None = None) -> UserCode:
    """Return the application file or module that `name` gives, with the Python interpreter to replay it
    in.

    `name` is relative to `folder`, which is the current one by default.
    """
    folder = folder or Path.cwd()
    is_file = name.endswith(".py") or "/" in name
    path = Path(os.path.abspath(folder / os.path.expanduser(name)))
    if is_file and not os.path.isfile(path):
        raise UsageError(f"there is no Python file {name}")
    if not is_file and not _MODULE.fullmatch(name):
        raise UsageError(
            "the code must be a file, a module or module:function, such as shop/main.py or shop.main"
        )
    interpreter = (
        _named_python(python, folder) if python else _default_python(path.parent if is_file else folder)
    )
    return UserCode(name, str(path) if is_file else name, is_file, folder, interpreter)


def _named_python(name: str, folder: Path) -> str:
    path = folder / os.path.expanduser(name)
    candidates = [path / "bin" / "python", path if "/" in name else name]
    if found := next(filter(None, map(shutil.which, candidates)), None):
        return os.path.abspath(found)
    raise UsageError(f"{name} is neither a Python program nor a virtual environment")


def _default_python(folder: Path) -> str:
    found = (shutil.which(environment / "bin" / "python") for environment in _environments(folder))
    return os.path.abspath(next(filter(None, found), sys.executable))


def _environments(folder: Path) -> Iterator[Path]:
    """Yield the active virtual environment, then the project's, then the active one of conda."""
    if active := os.environ.get("VIRTUAL_ENV"):
        yield Path(active)
    above = [folder, *folder.parents]
    is_root = [any(os.path.exists(each / marker) for marker in _PROJECT_MARKERS) for each in above]
    # Nothing above the project is looked at, since anyone may own a folder such as /tmp/.venv.
    for each in above[: is_root.index(True) + 1 if any(is_root) else 1]:
        yield from (each / ".venv", each / "venv")
    if conda := os.environ.get("CONDA_PREFIX"):
        yield Path(conda)
