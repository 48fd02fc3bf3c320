"""`[decoders]` in config.toml: the program that reads a custom serializer's text."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dbos_tui.config.systems import require_posix
from dbos_tui.config.toml_values import command_words
from dbos_tui.model.errors import UsageError

Decoders = Mapping[str, tuple[str, ...]]


def decoders_from(table: dict[str, Any]) -> Decoders:
    """Validate the `[decoders]` table, and return the command for each tag."""
    for tag, command in table.items():
        if isinstance(command, dict):
            raise UsageError(f'decoders.{tag} is a table; a tag with a dot goes in quotes, as "acme.v1".')
    example = '["python3", "decode.py"]'
    return {tag: command_words(command, f"decoders.{tag}", example) for tag, command in table.items()}


@contextmanager
def decoding_with(decoders: Decoders, config_path: Path) -> Iterator[None]:
    """Use these decoder programs for the duration of the block.

    They run in config.toml's folder, so that no file in the current folder can be run in their place.
    """
    if not decoders:
        yield
        return
    require_posix(f"{config_path}: [decoders]")
    from dbos_tui.payloads.decoder_registry import use_decoders  # a listing starts sooner without it

    use_decoders(decoders, config_path.parent)
    try:
        yield
    finally:
        use_decoders({}, config_path.parent)
