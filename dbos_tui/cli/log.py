"""`log`: the actions applied from this machine."""

import time
from argparse import Namespace
from functools import partial
from itertools import islice

from dbos_tui.actions.log_table import LOG_COLUMNS, entry_json
from dbos_tui.cli.command import LocalCommand, add_params, connection_from, given_values
from dbos_tui.cli.output import print_json_array, print_table, say
from dbos_tui.config.file import load_config
from dbos_tui.reads.action_log import newest_entries
from dbos_tui.reads.declaration import DEFAULT_LIMIT, LIMIT
from dbos_tui.text.columns import Clock


def _run(arguments: Namespace) -> None:
    entries = newest_entries()
    if arguments.db or arguments.profile:
        connection = connection_from(arguments, load_config())
        entries = (entry for entry in entries if connection and entry.is_about(connection.target))
    shown = list(islice(entries, given_values([LIMIT], arguments).get("limit", DEFAULT_LIMIT) or None))
    if arguments.json:
        print_json_array(map(entry_json, shown))
    else:
        print_table(LOG_COLUMNS, shown, Clock(time.time_ns() // 1_000_000), "no action is in the log")
    if next(entries, None):
        say(f"stopped at the newest {len(shown):,}; --limit 0 shows all")


COMMANDS = (
    LocalCommand(
        ("log",),
        "the actions applied from here; with --db or --profile, to that one",
        _run,
        partial(add_params, [LIMIT]),
    ),
)
