"""The test harness. docs/testing.md describes it."""

from tests.support.command import CliResult, run_cli
from tests.support.database import DIALECTS, Database, Databases
from tests.support.live import LiveApp
from tests.support.postgres import PostgresServer, free_port, postgres_program
from tests.support.process import SdkError
from tests.support.sdks import (
    GO,
    GO_AND_JAVA,
    GO_RELEASES,
    JAVA,
    MATRIX,
    PYTHON,
    PYTHON_RELEASES,
    TYPESCRIPT,
    TYPESCRIPT_RELEASES,
    Sdk,
)
from tests.support.waiting import wait_for

__all__ = [
    "DIALECTS",
    "GO",
    "GO_AND_JAVA",
    "GO_RELEASES",
    "JAVA",
    "MATRIX",
    "PYTHON",
    "PYTHON_RELEASES",
    "TYPESCRIPT",
    "TYPESCRIPT_RELEASES",
    "CliResult",
    "Database",
    "Databases",
    "LiveApp",
    "PostgresServer",
    "Sdk",
    "SdkError",
    "free_port",
    "postgres_program",
    "run_cli",
    "wait_for",
]
