"""The variables of a project: the real environment's, and then those of its .env file."""

import io
import os
from functools import cached_property
from pathlib import Path

from dbos_tui.config.files import read_settings_file

DOTENV_FILE = ".env"


class Variables:
    """Looks up variables in the environment and then .env, recording which came from .env or were unset."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / DOTENV_FILE
        self.from_file: list[str] = []
        self.unset: list[str] = []

    @cached_property
    def in_file(self) -> dict[str, str | None]:
        """Return the variables that the .env file defines."""
        # A virtual environment's folder often has this name.
        if not self._path.is_file():
            return {}
        from dotenv import dotenv_values

        return dotenv_values(stream=io.StringIO(read_settings_file(self._path) or ""))

    def value_of(self, name: str) -> str:
        if name in os.environ:
            return os.environ[name]
        value = self.in_file.get(name)
        met = self.unset if value is None else self.from_file
        if name not in met:
            met.append(name)
        return value or ""
