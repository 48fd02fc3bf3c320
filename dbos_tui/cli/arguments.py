"""The argument parser, built from the declared commands."""

import os
import re
from argparse import PARSER, SUPPRESS, Action, ArgumentParser, Namespace, RawDescriptionHelpFormatter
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

# Modules with the commands that are not reads. Imports are slow, so loading stops at the first match.
_COMMAND_MODULES = ("log", "mcp", "completion", "metrics", "replay", "actions")
_NOUNS = {
    "workflow": "list, inspect and repair workflows",
    "queue": "list, pause and edit queues",
    "schedule": "list, pause, trigger and create schedules",
    "object": "list durable objects and show their state",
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
    commands: Sequence[Sequence[str]] = ()  # such as ("workflow", "list")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{_without_secrets(message)} (see {self.prog} --help)")

    def _check_value(self, action: Action, value: Any) -> None:
        """Refuse an unknown command or choice, and suggest what was probably meant."""
        if action.choices is None or value in action.choices:
            return
        if action.nargs == PARSER and (hint := _misplaced_word_hint(value)):
            self.error(hint)
        choices = list(action.choices)
        commands = sorted(" ".join(words) for words in self.commands if words[-1] == value)
        guess = "' or '".join(commands) or nearest(value, choices)
        self.error(f"'{value}' is not one of {', '.join(choices)}; did you mean '{guess}'?")

    def _parse_optional(self, arg_string: str) -> Any:
        """Treat a negated filter term, such as `-status:success`, as a positional argument."""
        return None if _NEGATED_TERM.fullmatch(arg_string) else super()._parse_optional(arg_string)


def _misplaced_word_hint(word: str) -> str | None:
    """Return where a stray filter or database argument belongs, or None if the word is neither.

    The hint does not repeat the word, which may hold a password.
    """
    if "@" not in word and _NEGATED_TERM.fullmatch(f"-{word.removeprefix('-')}"):
        return "a filter goes after --filter, or after a command such as `workflow list`"
    if _DATABASE.fullmatch(word) or os.path.isfile(word):
        return "a database goes after --db: a SQLite file, or a URL in quotes"
    return None


def _without_secrets(message: str) -> str:
    """Return the error message, or a fixed hint instead if it quotes a URL or a password."""
    if re.search(r"://|password\s*=|:[^\s:]+@", message, re.IGNORECASE):
        return "a database URL goes after --db, in quotes"
    return message


def _add_global_options(parser: ArgumentParser, app_list: str) -> None:
    """Add the connection options. They have no defaults, so those before and after a subcommand combine."""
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
        "--debug-log", metavar="FILE", help="append SQL statements and timings, without values, to FILE"
    )
    group.add_argument(
        "--demo", action="store_true", help="run sample applications; a command uses the running demo"
    )


def _commands(argv: Sequence[str]) -> Iterator[Command | LocalCommand]:
    """Yield the commands needed to parse `argv`: all, unless it names one or only opens the TUI."""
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
    """Build a parser with only the commands that `argv` needs, to keep start-up fast."""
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
    """Parse a command line, merging repeated --app and --filter options. Raise UsageError if it is wrong."""
    if any(re.search("[\ud800-\udfff]", word) for word in argv):
        raise UsageError("an argument is not valid UTF-8")
    parser = build_parser(argv)
    arguments, extra = parser.parse_known_args(argv, Namespace(**_DEFAULTS, **_DEFAULTS_OFF))
    # argparse takes a list of words only once, but people put options in the middle of one.
    listed = getattr(arguments, "words", None)
    unknown = [w for w in extra if listed is None or (w[:1] == "-" and not _NEGATED_TERM.fullmatch(w))]
    if unknown and (key := unknown[0].lstrip("-").partition("=")[0]) in KEYS:
        parser.error(
            f"there is no {unknown[0].partition('=')[0]} here; write it as the filter term {key}:VALUE"
        )
    if unknown:
        meant = None if unknown[0].startswith("-") else _misplaced_word_hint(unknown[0])
        parser.error(f"unrecognized arguments: {' '.join(unknown)}" + (f"; {meant}" if meant else ""))
    if listed is not None:
        listed.extend(extra)
    lists = (getattr(arguments, name, []) for name in ("apps", "apps_between", "apps_after"))
    arguments.apps = list(dict.fromkeys(app for apps in lists for app in apps))
    # All filters apply. If only the last did, an action would take more workflows than was meant.
    filters = [text for name in ("filters", "filters_after") for text in getattr(arguments, name, [])]
    arguments.filter = " ".join(filters) if filters else None
    return arguments
