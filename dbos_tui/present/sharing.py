"""Text for pasting elsewhere: a command line, or a few lines for a chat."""

import shlex
from collections.abc import Iterable, Sequence

from dbos_tui.config.choice import ConnectionChoice
from dbos_tui.model.scope import Scope
from dbos_tui.model.target import DEFAULT_SCHEMA, PostgresTarget
from dbos_tui.text.safe import clip

SUMMARY_LINE_CELLS = 300


def shell_word(word: str) -> str:
    """A control character would act as it was pasted, so it is spelled in `$'…'`."""
    if word.isprintable():
        return shlex.quote(word)
    spelled = (
        char if char.isprintable() and char not in "\\'!" else "".join(f"\\x{b:02x}" for b in char.encode())
        for char in word
    )
    return f"$'{''.join(spelled)}'"


def command_line(
    connection: ConnectionChoice, scope: Scope, command: str, operands: Sequence[str] = ()
) -> str:
    """The same thing from a shell. The address holds no password."""
    target = connection.target
    words = ["--profile", connection.profile] if connection.profile else ["--db", target.address]
    if isinstance(target, PostgresTarget) and target.schema != DEFAULT_SCHEMA:
        words.append(f"--schema={target.schema}")
    words += [f"--app={app}" for app in scope.apps or ()]
    dashes = ["--"] if any(operand.startswith("-") for operand in operands) else []
    return " ".join(map(shell_word, ["dbos-tui", *words, *command.split(), *dashes, *operands]))


def summary_text(facts: Iterable[tuple[str, str | None]]) -> str:
    return "\n".join(f"{label}: {clip(text, SUMMARY_LINE_CELLS)}" for label, text in facts if text)
