"""Text for pasting elsewhere: a command line, or a few lines for a chat."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

from dbos_tui.config.connection import ConnectionChoice
from dbos_tui.model.scope import Scope
from dbos_tui.model.target import DEFAULT_SCHEMA, PostgresTarget
from dbos_tui.text.safe import clip

SUMMARY_LINE_CELLS = 300


def shell_word(word: str) -> str:
    """Quote a word for a shell. Control characters are escaped in `$'…'`, since they would act when
    pasted.
    """
    if word.isprintable():
        return shlex.quote(word)
    return f"$'{''.join(map(_escaped, word))}'"


def _escaped(char: str) -> str:
    if char.isprintable() and char not in "\\'!":
        return char
    is_raw_byte = "\udc80" <= char <= "\udcff"  # as in a file name that is not UTF-8
    return "".join(f"\\x{b:02x}" for b in char.encode(errors="surrogateescape" if is_raw_byte else "replace"))


def connection_options(connection: ConnectionChoice, scope: Scope) -> list[str]:
    """Return the options that open this database and scope whatever the defaults are, without a password."""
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
    """Return a quoted `dbos-tui` command line. `reach` holds the options that select the database."""
    dashes = ["--"] if any(operand.startswith("-") for operand in operands) else []
    return " ".join(map(shell_word, ["dbos-tui", *reach, *command.split(), *flags, *dashes, *operands]))


def command_line(
    connection: ConnectionChoice, scope: Scope, command: str, operands: Sequence[str] = ()
) -> str:
    """Return a quoted `dbos-tui` command line that runs `command` on this database and scope."""
    return shell_command(connection_options(connection, scope), command, operands)


def summary_text(facts: Iterable[tuple[str, str | None]]) -> str:
    """Return a "label: text" line for each fact that has text, clipped for pasting into a chat."""
    return "\n".join(f"{label}: {clip(text, SUMMARY_LINE_CELLS)}" for label, text in facts if text)
