"""`metrics`: prints the Prometheus text format, or serves it."""

import re
from argparse import ArgumentParser, ArgumentTypeError

from dbos_tui.cli.command import Command, CommandContext
from dbos_tui.model.errors import UsageError

LOOPBACK = "127.0.0.1"
_ADDRESS = re.compile(
    r"(?:(?:\[(?P<ipv6>[0-9A-Fa-f:.]+)\]|(?P<host>[\w.-]*)):)?(?P<port>[0-9]{1,5})", re.ASCII
)


def _address(text: str) -> tuple[str, int]:
    found = _ADDRESS.fullmatch(text)
    if not found or int(found["port"]) > 65535:
        raise ArgumentTypeError(f"expected PORT or HOST:PORT, such as 9464 or [::1]:9464, not '{text}'")
    return found["ipv6"] or found["host"] or LOOPBACK, int(found["port"])


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--listen",
        type=_address,
        metavar="[HOST:]PORT",
        help=f"serve them over HTTP (default host: {LOOPBACK})",
    )
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="FILTER",
        help="leave out the failures that match, as `problems --ignore` does",
    )


def _run(call: CommandContext) -> None:
    if call.wants_json:
        raise UsageError("metrics prints the Prometheus text format, and has no --json")
    from dbos_tui.cli.exporter import print_metrics, serve_metrics

    ignore = [call.database.filter(text) for text in call.arguments.ignore]
    if call.arguments.listen:
        host, port = call.arguments.listen
        serve_metrics(call.database, host, port, ignore)
    else:
        print_metrics(call.database, ignore)


COMMANDS = (Command(("metrics",), "print or serve figures for Prometheus", _run, _add_arguments),)
