"""`dbos-tui completion SHELL`, and the answers to the script that it prints."""

from argparse import Action, ArgumentParser, Namespace
from collections.abc import Iterator

from dbos_tui.cli.command import LocalCommand
from dbos_tui.config.file import load_config
from dbos_tui.model.errors import UsageError

_TAKE_FILES = ("URL", "FILE", "DIR")


def complete(parser: ArgumentParser) -> None:
    """Answer the shell's completion request and exit, without opening a database."""
    from argcomplete import autocomplete
    from argcomplete.completers import FilesCompleter

    completers = {"profile": _profiles, **dict.fromkeys(_TAKE_FILES, FilesCompleter())}
    for action in _actions(parser):
        if not action.choices:
            vars(action)["completer"] = completers.get(action.dest) or completers.get(
                str(action.metavar), _nothing
            )
    autocomplete(parser, always_complete_options=False)


def _nothing(**_: object) -> list[str]:
    return []


def _actions(parser: ArgumentParser) -> Iterator[Action]:
    """Yield the argparse actions of a parser and of all its subparsers."""
    for action in parser._actions:
        yield action
        for inner in action.choices.values() if isinstance(action.choices, dict) else ():
            yield from _actions(inner)


def _profiles(**_: object) -> list[str]:
    try:
        return list(load_config().profiles)
    except UsageError:  # the command itself will say what is wrong
        return []


def _print_script(arguments: Namespace) -> None:
    from argcomplete import shellcode

    print(shellcode(["dbos-tui"], use_defaults=False, shell=arguments.shell))


COMMANDS = (
    LocalCommand(
        ("completion",),
        "print the script that completes commands, flags and profiles in a shell",
        _print_script,
        lambda parser: parser.add_argument("shell", choices=("bash", "zsh", "fish")),
    ),
)
