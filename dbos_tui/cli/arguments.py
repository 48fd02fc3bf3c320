"""The argument parser, built from the declared commands."""

import os
import re
from argparse import SUPPRESS, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any, NoReturn

from dbos_tui import __version__
from dbos_tui.cli.command import Command, LocalCommand
from dbos_tui.cli.reads import command_for
from dbos_tui.model.errors import UsageError
from dbos_tui.model.filters import KEYS
from dbos_tui.model.words import nearest
from dbos_tui.reads.catalog import MODULES, all_reads, read_named

# The commands that are no reads. Start-up is mostly imports, so these load only until one is found.
_COMMAND_MODULES = ("log", "mcp", "completion", "metrics", "actions")
_NOUNS = {
    "workflow": "list, inspect and repair workflows",
    "queue": "list, pause and edit queues",
    "schedule": "list, pause, trigger and create schedules",
    "app": "list applications and their versions, roll back, rename",
}
_EXAMPLES = """\
examples:
  dbos-tui --demo                                  look around, with live sample applications
  dbos-tui --db postgresql://localhost/shop_dbos_sys
  dbos-tui --db shop.sqlite --filter status:error  open on the failures
  dbos-tui workflow list status:error since:2h --json
  dbos-tui workflow why order-1042                 why it has not finished
  dbos-tui workflow retry --filter error:503 --dry-run

With no command it opens the TUI, where ? lists the keys.
exit status: 0 done, 1 not found or refused, 2 wrong usage, 3 database unreachable, 4 timed out"""
_DEFAULTS = dict.fromkeys(("db", "schema", "profile", "open", "command", "debug_log"))
_DEFAULTS_OFF = dict.fromkeys(("read_only", "no_decoders", "demo", "json"), False)
_NEGATED_TERM = re.compile(rf"-(?:{'|'.join(KEYS)}):.*", re.IGNORECASE | re.DOTALL)
_VALUED_OPTIONS = ("--db", "--schema", "--app", "--profile", "--filter", "--open", "--refresh", "--debug-log")
_DATABASE = re.compile(r".*[/@=].*|.*\.(sqlite3?|db|json)|.*:[0-9]+", re.IGNORECASE | re.DOTALL)


class _Parser(ArgumentParser):
    commands: Sequence[Sequence[str]] = ()  # the words of each

    def error(self, message: str) -> NoReturn:
        if wrong := re.search(r"invalid choice: '(.*)' \(choose from (.*)\)", message):
            choices = re.findall(r"[\w-]+", wrong[2])
            guess = nearest(wrong[1], choices)
            whole = sorted(" ".join(each) for each in self.commands if each[-1] == wrong[1])
            guess = "' or '".join(whole) or guess
            message = f"'{wrong[1]}' is not one of {', '.join(choices)}; did you mean '{guess}'?"
            if "argument COMMAND" in wrong.string:
                message = _option_meant(wrong[1]) or message
        raise UsageError(f"{_without_secrets(message)} (see {self.prog} --help)")

    def _parse_optional(self, arg_string: str) -> Any:
        """`-status:success` is a filter, not an option."""
        return None if _NEGATED_TERM.fullmatch(arg_string) else super()._parse_optional(arg_string)


def _option_meant(word: str) -> str | None:
    """It does not repeat the word, which may hold a password."""
    if "@" not in word and _NEGATED_TERM.fullmatch(f"-{word.removeprefix('-')}"):
        return "a filter goes after --filter, or after a command such as `workflow list`"
    if _DATABASE.fullmatch(word) or os.path.isfile(word):
        return "a database goes after --db: a SQLite file, or a URL in quotes"
    return None


def _without_secrets(message: str) -> str:
    """A URL typed without --db is quoted back by argparse, and may hold a password."""
    if re.search(r"://|password\s*=|:[^\s:]+@", message, re.IGNORECASE):
        return "a database URL goes after --db, in quotes"
    return message


def _add_global_options(parser: ArgumentParser, app_list: str) -> None:
    """Unset ones are left out, so that those before and after a subcommand add up."""
    group = parser.add_argument_group("connection", argument_default=SUPPRESS)
    group.add_argument("--db", metavar="URL", help="the system database: a Postgres URL or a SQLite file")
    group.add_argument("--schema", metavar="NAME", help="its Postgres schema (default: dbos)")
    group.add_argument(
        "--app",
        dest=app_list,
        action="append",
        metavar="NAME",
        help="only this application and unclaimed rows",
    )
    group.add_argument("--profile", metavar="NAME", help="a connection from the configuration file")
    group.add_argument("--read-only", action="store_true", help="turn every action off")
    group.add_argument("--no-decoders", action="store_true", help="run a command without decoder programs")
    group.add_argument(
        "--debug-log", metavar="FILE", help="add statements and timings, without values, to it"
    )
    group.add_argument(
        "--demo", action="store_true", help="run sample applications; with a command, use those that run"
    )


def _commands(argv: Sequence[str]) -> Iterator[Command | LocalCommand]:
    """Those needed to parse `argv`: all of them, unless it names one or only opens the TUI."""
    words = [w for i, w in enumerate(argv) if w[:1] != "-" and not (i and argv[i - 1] in _VALUED_OPTIONS)]
    if not words and not {"-h", "--help"} & set(argv):
        return
    for name in (" ".join(words[:2]), *words[:1]):
        if name in MODULES:
            yield command_for(read_named(name))
            return
    others = []
    for module in _COMMAND_MODULES:
        others += import_module(f"dbos_tui.cli.{module}").COMMANDS
        if any(tuple(words[: len(command.words)]) == command.words for command in others):
            break
    else:
        yield from map(command_for, all_reads())
    yield from others


def build_parser(argv: Sequence[str]) -> ArgumentParser:
    parser = _Parser(
        prog="dbos-tui",
        description="Inspect and repair the workflows in a DBOS Transact system database.",
        epilog=_EXAMPLES,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"dbos-tui {__version__}")
    parser.add_argument("--json", action="store_true", default=SUPPRESS, help=SUPPRESS)
    _add_global_options(parser, "apps")
    tui = parser.add_argument_group("TUI", argument_default=SUPPRESS)
    tui.add_argument(
        "--filter", dest="filters", action="append", metavar="FILTER", help="start with this filter"
    )
    tui.add_argument("--open", metavar="ID", help="start on this workflow")
    tui.add_argument("--refresh", type=float, default=None, metavar="SECONDS", help="0 starts paused")
    top = parser.add_subparsers(title="commands", metavar="COMMAND")
    nouns: dict[str, Any] = {}
    commands = list(_commands(argv))
    parser.commands = [command.words for command in commands]
    for command in commands:
        *noun, verb = command.words
        if noun and noun[0] not in nouns:
            group = top.add_parser(noun[0], help=_NOUNS[noun[0]], allow_abbrev=False)
            _add_global_options(group, "apps_between")
            nouns[noun[0]] = group.add_subparsers(title="commands", metavar="COMMAND", required=True)
        leaf = (nouns[noun[0]] if noun else top).add_parser(
            verb, help=command.help, description=command.help, allow_abbrev=False
        )
        command.add_arguments(leaf)
        leaf.add_argument("--json", action="store_true", default=SUPPRESS, help="print one JSON document")
        _add_global_options(leaf, "apps_after")
        leaf.set_defaults(command=command)
    return parser


def parse_arguments(argv: Sequence[str]) -> Namespace:
    if any(re.search("[\ud800-\udfff]", word) for word in argv):
        raise UsageError("an argument is not valid UTF-8")
    parser = build_parser(argv)
    arguments, extra = parser.parse_known_args(argv, Namespace(**_DEFAULTS, **_DEFAULTS_OFF))
    # argparse takes a list of words only once, but people put options in the middle of one.
    listed = getattr(arguments, "words", None)
    unknown = [w for w in extra if listed is None or (w[:1] == "-" and not _NEGATED_TERM.fullmatch(w))]
    if unknown and (key := unknown[0].lstrip("-").partition("=")[0]) in KEYS:
        parser.error(f"there is no {unknown[0].partition('=')[0]} here; a filter says it as {key}:VALUE")
    if unknown:
        meant = None if unknown[0].startswith("-") else _option_meant(unknown[0])
        parser.error(f"unrecognized arguments: {' '.join(unknown)}" + (f"; {meant}" if meant else ""))
    if listed is not None:
        listed.extend(extra)
    lists = (getattr(arguments, name, []) for name in ("apps", "apps_between", "apps_after"))
    arguments.apps = list(dict.fromkeys(app for apps in lists for app in apps))
    # Each narrows the others. Were the last to win, an action would take more than was meant.
    filters = [text for name in ("filters", "filters_after") for text in getattr(arguments, name, [])]
    arguments.filter = " ".join(filters) if filters else None
    return arguments
