"""Which database to open."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

DEFAULT_SCHEMA = "dbos"


@dataclass(frozen=True)
class PasswordCommand:
    """A program that prints the password, and the folder that it runs in."""

    words: tuple[str, ...] = field(repr=False)  # an argument may be a secret
    folder: Path


@dataclass(frozen=True)
class PostgresTarget:
    options: Mapping[str, str] = field(repr=False)  # libpq keywords, the password among them
    address: str  # a URL that --db accepts, with no secret in it
    label: str  # host/database, for the header
    schema: str = DEFAULT_SCHEMA
    is_cockroach: bool = False  # its URL says so
    # The server, user, database and TLS mode, with what the service file and the PG* variables add.
    settings: Mapping[str, str] = field(default_factory=dict)
    # The service and the PG* variables that chose the server or database.
    filled_in_from: tuple[str, ...] = ()
    password_command: PasswordCommand | None = None


@dataclass(frozen=True)
class SqliteTarget:
    path: Path  # absolute

    @property
    def address(self) -> str:
        return f"sqlite:///{self.path}"

    @property
    def label(self) -> str:
        return self.path.name


@dataclass(frozen=True)
class ExportTarget(SqliteTarget):
    """A file that `workflow export` wrote."""

    modified: int  # tells it from an earlier file of the same name

    @property
    def address(self) -> str:
        return str(self.path)


Target = PostgresTarget | SqliteTarget
