"""`mcp`: starts the server for a coding agent."""

from argparse import ArgumentParser
from importlib.util import find_spec

from dbos_tui.cli.command import Command, CommandContext
from dbos_tui.model.errors import UsageError
from dbos_tui.model.payload_visibility import disclosure_for


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--payloads", action="store_true", help="show values, masked, and not only shapes")
    parser.add_argument("--no-payloads", action="store_true", help="leave out all values and error messages")
    parser.add_argument("--decoders", action="store_true", help="use the decoder programs of config.toml")


def _run(call: CommandContext) -> None:
    if not find_spec("mcp"):
        raise UsageError("this needs the mcp extra: in the project's folder, run pip install '.[mcp]'")
    from dbos_tui.mcp.server import serve

    flags = call.arguments
    call.database.disclosure = disclosure_for(payloads=flags.payloads, no_payloads=flags.no_payloads)
    serve(call.database)


COMMANDS = (Command(("mcp",), "serve the reads to a coding agent, over stdio", _run, _add_arguments),)
