"""How a subcommand is declared, and what it is given to run."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import dataclass

from dbos_tui.api import Database
from dbos_tui.text.columns import Clock

LARGEST_INTEGER = 2**31 - 1


@dataclass(frozen=True)
class Call:
    arguments: Namespace
    database: Database

    @property
    def wants_json(self) -> bool:
        return bool(self.arguments.json)

    def clock(self) -> Clock:
        return Clock(self.database.now())


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]  # ("workflow", "list") or ("problems",)
    help: str
    run: Callable[[Call], int | None]  # the exit status, if it is not 0
    add_arguments: Callable[[ArgumentParser], object] = lambda parser: None


@dataclass(frozen=True)
class LocalCommand:
    """One that needs no database."""

    words: tuple[str, ...]
    help: str
    run: Callable[[Namespace], int | None]
    add_arguments: Callable[[ArgumentParser], object] = lambda parser: None


def whole_number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 12 and int(text) <= LARGEST_INTEGER):
        raise ArgumentTypeError(f"expected a whole number from 0 to {LARGEST_INTEGER}, not '{text}'")
    return int(text)
