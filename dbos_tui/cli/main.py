"""The entry point: runs a subcommand or the TUI, and turns failures into one line and a status."""

import errno
import io
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from dbos_tui.api import Database
from dbos_tui.cli.arguments import build_parser, parse_arguments
from dbos_tui.cli.command import Command, CommandContext, LocalCommand, connection_from
from dbos_tui.cli.output import discard, progress, say
from dbos_tui.config.decoders import decoding_with
from dbos_tui.config.file import load_config
from dbos_tui.config.systems import require_posix
from dbos_tui.model.errors import InspectorError, UsageError

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    if "_ARGCOMPLETE" in os.environ:
        from dbos_tui.cli.completion import complete

        complete(build_parser(["--help"]))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal that is not UTF-8
    status = 0
    try:
        status = _run_command_line(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        discard(sys.stdout)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            discard(sys.stdout)
            say(f"cannot write the output: {error.strerror}")
        else:
            _report_crash(error)
        return 1
    return status


def _run_command_line(argv: Sequence[str]) -> int:
    try:
        arguments = parse_arguments(argv)
        if arguments.debug_log is None:
            return _dispatch(arguments)
        from dbos_tui.config.debug_log import debug_log

        with debug_log(arguments.debug_log):
            return _dispatch(arguments)
    except SystemExit as request:  # --help and --version
        return int(request.code or 0)
    except InspectorError as error:
        say(str(error), *error.last_lines)
        return error.exit_status


def _report_crash(error: Exception) -> None:
    from dbos_tui.config.crash_report import write_crash_report

    report = write_crash_report(error)
    say(f"unexpected {type(error).__name__}" + (f"; a report is in {report}" if report else ""))


def _dispatch(arguments: Namespace) -> int:
    command = arguments.command
    if arguments.demo and (arguments.db or arguments.profile or arguments.schema):
        raise UsageError("--demo brings its own database, so it takes no --db, --profile or --schema")
    if arguments.demo:
        require_posix("the demo")
    if command is None and arguments.no_decoders:
        raise UsageError("--no-decoders is for commands, not for the TUI")
    if command is None:
        from dbos_tui.cli.tui import run_tui

        return run_tui(arguments)
    if arguments.open is not None or arguments.refresh is not None:
        raise UsageError("--open and --refresh are for the TUI, and take no command")
    if arguments.demo:
        from dbos_tui.demo import find_demo

        arguments.db = find_demo()
    if isinstance(command, LocalCommand):
        return command.run(arguments) or 0
    return _run(command, arguments)


def _log_progress(text: str) -> None:
    if not sys.stderr.isatty():  # a terminal has `progress` instead
        say(text)


def _run(command: Command, arguments: Namespace) -> int:
    config = load_config()
    connection = connection_from(arguments, config)
    if connection is None:
        raise UsageError(f"pick a connection with --profile: {', '.join(config.profiles)}")
    # JSON leaves its last line open, and the progress would write over it.
    shows = partial(progress, shown=not (arguments.json and sys.stdout.isatty()))
    decoders = config.decoders
    if decoders and (arguments.no_decoders or not getattr(arguments, "decoders", True)):  # a flag of `mcp`
        decoders, connection = {}, replace(connection, skips_decoders=True)
    database = Database(connection, config.filters, purpose="command", progress=shows, report=_log_progress)
    with database, connection.origin_in_errors(), decoding_with(decoders, config.path):
        if warning := connection.warning:
            database.now()  # if it cannot be reached, the error says this too
            say(warning)
        return command.run(CommandContext(arguments, database)) or 0
