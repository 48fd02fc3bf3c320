"""How a subcommand is declared, and what it is given to run."""

from argparse import SUPPRESS, Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dbos_tui.api import Database
from dbos_tui.config.connection import ConnectionChoice, choose_connection
from dbos_tui.config.file import Config
from dbos_tui.model.filters import Filter
from dbos_tui.reads.declaration import LARGEST_INTEGER, ReadParam
from dbos_tui.text.columns import Clock


@dataclass(frozen=True)
class CommandContext:
    """The parsed arguments and the open database that a subcommand runs with."""

    arguments: Namespace
    database: Database

    @property
    def wants_json(self) -> bool:
        return bool(self.arguments.json)

    def clock(self) -> Clock:
        return Clock(self.database.now())


@dataclass(frozen=True)
class Command:
    """A subcommand that needs a database."""

    words: tuple[str, ...]  # ("workflow", "list") or ("problems",)
    help: str
    run: Callable[[CommandContext], int | None]  # the exit status, if it is not 0
    add_arguments: Callable[[ArgumentParser], object] = lambda parser: None


@dataclass(frozen=True)
class LocalCommand:
    """A subcommand that needs no database."""

    words: tuple[str, ...]
    help: str
    run: Callable[[Namespace], int | None]
    add_arguments: Callable[[ArgumentParser], object] = lambda parser: None


def connection_from(arguments: Namespace, config: Config) -> ConnectionChoice | None:
    """Return the database that the options choose, or None if a profile must be picked."""
    options = ("db", "schema", "apps", "profile", "read_only")
    return choose_connection(config, **{name: getattr(arguments, name) for name in options})


def whole_number(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 12 and int(text) <= LARGEST_INTEGER):
        raise ArgumentTypeError(f"expected a whole number from 0 to {LARGEST_INTEGER}, not '{text}'")
    return int(text)


def _is_words(param: ReadParam) -> bool:
    return param.positional and param.kind is Filter


class _Once(Action):
    """An argparse action that refuses a repeated option, where the last value would silently win."""

    def __call__(self, parser: ArgumentParser, given: Namespace, value: Any, flag: str | None = None) -> None:
        if getattr(given, self.dest) is not None:
            parser.error(f"{flag} can be given only once")
        setattr(given, self.dest, value)


def add_filter(parser: ArgumentParser, help: str) -> None:
    """Add the --filter option to a subcommand."""
    parser.add_argument(
        "--filter", dest="filters_after", action="append", default=SUPPRESS, metavar="FILTER", help=help
    )


def add_params(params: Sequence[ReadParam], parser: ArgumentParser) -> None:
    """Add an option or positional argument for each declared parameter."""
    for param in params:
        if param.name == "filter" and not param.positional:
            add_filter(parser, param.help)
            continue
        dest = "words" if _is_words(param) else f"param {param.name}"
        how: dict[str, Any] = {"action": "store_true", "default": None}
        if param.kind is not bool:
            how = {
                "action": "append"
                if param.kind is list or param.repeats
                else _Once
                if param.once
                else "store",
                "type": whole_number if param.kind is int else str,
                "choices": param.choices or None,
                "metavar": param.metavar or (None if param.choices else param.name.upper()),
            }
        if param.positional:
            nargs = "*" if _is_words(param) else None if param.required else "?"
            parser.add_argument(dest, nargs=nargs, help=param.help, **how)
        else:
            flags = [*([f"-{param.short}"] if param.short else []), f"--{param.name}"]
            parser.add_argument(*flags, dest=dest, required=param.required, help=param.help, **how)


def given_values(params: Sequence[ReadParam], arguments: Namespace) -> dict[str, Any]:
    """Return the values given on the command line for these parameters, by name."""

    def value(param: ReadParam) -> Any:
        if param.name == "filter" and not param.positional:
            return arguments.filter
        if not _is_words(param):
            return getattr(arguments, f"param {param.name}")
        # The filter may come as one argument or several, and also as --filter.
        return " ".join(filter(None, (arguments.filter, *arguments.words))) or None

    return {param.name: given for param in params if (given := value(param)) is not None}
