"""A subcommand for each declared read: ask, then print the answer in its shape."""

import sys
from functools import partial
from typing import Any

from dbos_tui.cli.command import Call, Command, add_params, given_for
from dbos_tui.cli.output import print_json, print_json_array, print_raw, print_table, say
from dbos_tui.model.errors import UsageError
from dbos_tui.reads.declaration import Answer, Read, Shape, Single, Table, Verbatim


def command_for(read: Read[..., Any]) -> Command:
    return Command(read.words, read.help, partial(_run, read), partial(add_params, read.params))


def _run(read: Read[..., Any], call: Call) -> int:
    answer = call.database.ask(read, given_for(read.params, call.arguments))
    try:
        _print(answer, answer.shape or read.shape, call)
    finally:
        for note in answer.notes:
            if not (note.footnote and call.wants_json):
                say(note.text)
    return answer.exit_status


def _print(answer: Answer[Any], shape: Shape, call: Call) -> None:
    match shape:
        case Single() if call.wants_json:
            print_json(shape.json(answer.only))
        case Single():
            print(*shape.text(answer.only, call.clock()), sep="\n")
        case Table() if call.wants_json:
            print_json_array(map(shape.json, answer.rows))
        case Table(text=text) if text:
            print(*text(list(answer.rows), call.clock()), sep="\n")
        case Table():
            rows, slow = shape.arrange(answer.rows), answer.trickles and sys.stdout.isatty()
            if not print_table(shape.columns, rows, call.clock(), "", one_by_one=slow) and answer.empty:
                say(answer.empty)
        case Verbatim(flag) if flag and call.wants_json:
            raise UsageError(f"{flag} prints text: leave out either it or --json")
        case _:
            print_raw(answer.rows)
