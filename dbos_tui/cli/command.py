"""How a subcommand is declared, and what it is given to run."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import dataclass

from dbos_tui.config.choice import ConnectionChoice
from dbos_tui.config.file import Config
from dbos_tui.model.filters import Filter
from dbos_tui.reads.session import Inspector
from dbos_tui.reads.workflows import read_filter
from dbos_tui.text.columns import Clock

LARGEST_INTEGER = 2**31 - 1
DEFAULT_LIMIT = 50


@dataclass(frozen=True)
class Call:
    arguments: Namespace
    config: Config
    connection: ConnectionChoice
    inspector: Inspector

    @property
    def wants_json(self) -> bool:
        return bool(self.arguments.json)

    def clock(self) -> Clock:
        return Clock(self.inspector.now())

    def filter(self, text: str) -> Filter:
        return read_filter(self.inspector, text, self.config.filters)


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]  # ("workflow", "list") or ("problems",)
    help: str
    run: Callable[[Call], int | None]  # the exit status, if it is not 0
    add_arguments: Callable[[ArgumentParser], object] = lambda parser: None
    lists: bool = False  # on a schema without the feature it is empty, not an error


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


def add_limit(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--limit",
        type=whole_number,
        default=DEFAULT_LIMIT,
        metavar="N",
        help=f"default {DEFAULT_LIMIT}, 0 for all",
    )


def add_filter(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs="*", metavar="FILTER", help="such as status:error name:check* since:2h"
    )


def filter_of(call: Call) -> Filter:
    """The filter may come as one argument or several, and also as --filter."""
    return call.filter(" ".join(filter(None, (call.arguments.filter, *call.arguments.words))))
