"""A subcommand for each declared read: ask, then print the answer in its shape."""

import sys
from argparse import ArgumentParser
from functools import partial
from typing import Any

from dbos_tui.cli.command import Call, Command, whole_number
from dbos_tui.cli.output import print_json, print_json_array, print_raw, print_table, say
from dbos_tui.model.filters import Filter
from dbos_tui.reads.declaration import Answer, Param, Read, Shape, Single, Table


def command_for(read: Read[..., Any]) -> Command:
    return Command(read.words, read.help, partial(_run, read), partial(_add_arguments, read))


def _is_words(param: Param) -> bool:
    return param.positional and param.kind is Filter


def _add_arguments(read: Read[..., Any], parser: ArgumentParser) -> None:
    for param in read.params:
        dest = "words" if _is_words(param) else f"param {param.name}"
        how: dict[str, Any] = {"action": "store_true", "default": None}
        if param.kind is not bool:
            how = {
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


def _given(param: Param, call: Call) -> Any:
    if not _is_words(param):
        return getattr(call.arguments, f"param {param.name}")
    # The filter may come as one argument or several, and also as --filter.
    return " ".join(filter(None, (call.arguments.filter, *call.arguments.words))) or None


def _run(read: Read[..., Any], call: Call) -> int:
    answer = call.database.ask(read, {param.name: _given(param, call) for param in read.params})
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
        case _:
            print_raw(answer.rows)
