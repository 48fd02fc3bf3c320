"""`workflow export`. It writes a file and not the database, so it is no action."""

import os
from argparse import ArgumentParser
from pathlib import Path

from dbos_tui.cli.command import Call, Command
from dbos_tui.cli.output import print_json
from dbos_tui.model.errors import Refused, UsageError
from dbos_tui.text.safe import safe


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID")
    parser.add_argument("--children", action="store_true", help="with its children, and theirs")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the file to write")
    parser.add_argument("--force", action="store_true", help="replace the file if it exists")


def _export(call: Call) -> None:
    from dbos_tui.reads.export import export_workflow

    given = call.arguments
    if given.output in ("", "-"):
        raise UsageError("-o takes the name of a file")
    path = Path(os.path.expanduser(given.output))
    if os.path.isfile(path) and not given.force:
        raise Refused(f"{path} already exists; --force replaces it")
    written = export_workflow(call.inspector, given.id, path, children=given.children, overwrite=given.force)
    if call.wants_json:
        print_json(
            {
                "file": str(path),
                "workflow_ids": written.workflow_ids,
                "steps": written.steps,
                "tables_left_out": written.left_out,
            }
        )
    else:
        print(safe(written.summary))


COMMANDS = (Command(("workflow", "export"), "write a workflow's rows to a file", _export, _add_arguments),)
