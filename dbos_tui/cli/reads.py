"""A subcommand for each declared read: ask, then print the answer in its shape."""

import sys
from functools import partial
from typing import Any

from dbos_tui.cli.command import Command, CommandContext, add_params, given_values
from dbos_tui.cli.output import print_json, print_json_array, print_raw, print_table, say
from dbos_tui.model.errors import UsageError
from dbos_tui.reads.declaration import Answer, OutputFormat, Read, SingleOutput, TableOutput, VerbatimOutput


def command_for(read: Read[..., Any]) -> Command:
    return Command(read.words, read.help, partial(_run, read), partial(add_params, read.params))


def _run(read: Read[..., Any], call: CommandContext) -> int:
    answer = call.database.ask(read, given_values(read.params, call.arguments))
    try:
        _print(answer, answer.shape or read.shape, call)
    finally:
        for note in answer.notes:
            if not (note.footnote and call.wants_json):
                say(note.text)
    return answer.exit_status


def _print(answer: Answer[Any], shape: OutputFormat, call: CommandContext) -> None:
    match shape:
        case SingleOutput() if call.wants_json:
            print_json(shape.json(answer.only))
        case SingleOutput():
            print(*shape.text(answer.only, call.clock()), sep="\n")
        case TableOutput() if call.wants_json:
            print_json_array(map(shape.json, answer.rows))
        case TableOutput(text=text) if text:
            print(*text(list(answer.rows), call.clock()), sep="\n")
        case TableOutput():
            rows, slow = shape.arrange(answer.rows), answer.is_slow and sys.stdout.isatty()
            if not print_table(shape.columns, rows, call.clock(), "", one_by_one=slow) and answer.empty:
                say(answer.empty)
        case VerbatimOutput(flag) if flag and call.wants_json:
            raise UsageError(f"{flag} prints text: leave out either it or --json")
        case _:
            print_raw(answer.rows)
