"""Text for pasting elsewhere: a command line, or a few lines for a chat."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

from dbos_tui.config.connection import ConnectionChoice
from dbos_tui.model.scope import Scope
from dbos_tui.model.target import DEFAULT_SCHEMA, PostgresTarget
from dbos_tui.text.safe import clip

SUMMARY_LINE_CELLS = 300


def shell_word(word: str) -> str:
    """A control character would act as it was pasted, so it is spelled in `$'…'`."""
    if word.isprintable():
        return shlex.quote(word)
    return f"$'{''.join(map(_spelled, word))}'"


def _spelled(char: str) -> str:
    if char.isprintable() and char not in "\\'!":
        return char
    is_raw_byte = "\udc80" <= char <= "\udcff"  # as in a file name that is not UTF-8
    return "".join(f"\\x{b:02x}" for b in char.encode(errors="surrogateescape" if is_raw_byte else "replace"))


def options_to_reach(connection: ConnectionChoice, scope: Scope) -> list[str]:
    """They open the same database and scope whatever the defaults are, and hold no password."""
    target, apps = connection.target, [f"--app={app}" for app in scope.apps or ()]
    view = [*apps, *["--no-decoders"] * connection.skips_decoders]
    # No option lifts the applications that a profile sets.
    if connection.profile and (apps or not connection.apps):
        return [*_option("profile", connection.profile), *connection.overrides, *view]
    words = _option("db", target.address)
    if isinstance(target, PostgresTarget) and target.schema != DEFAULT_SCHEMA:
        words.append(f"--schema={target.schema}")
    if connection.profile and connection.read_only_reason:
        words.append("--read-only")
    return [*words, *view]


def _option(flag: str, value: str) -> list[str]:
    return [f"--{flag}={value}"] if value.startswith("-") else [f"--{flag}", value]


def flags_for(options: Mapping[str, object]) -> list[str]:
    """Return command-line flags for options that are given by flag name. A list repeats its flag."""
    flags = []
    for name, given in options.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is not None and value is not False:
                flags.append(f"--{name}" if value is True else f"--{name}={value}")
    return flags


def shell_command(
    reach: Sequence[str], command: str, operands: Sequence[str] = (), flags: Sequence[str] = ()
) -> str:
    dashes = ["--"] if any(operand.startswith("-") for operand in operands) else []
    return " ".join(map(shell_word, ["dbos-tui", *reach, *command.split(), *flags, *dashes, *operands]))


def command_line(
    connection: ConnectionChoice, scope: Scope, command: str, operands: Sequence[str] = ()
) -> str:
    """The same thing from a shell."""
    return shell_command(options_to_reach(connection, scope), command, operands)


def summary_text(facts: Iterable[tuple[str, str | None]]) -> str:
    return "\n".join(f"{label}: {clip(text, SUMMARY_LINE_CELLS)}" for label, text in facts if text)
