"""The decoder programs of this process, by tag. There are none until a front end names them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dbos_tui.payloads.decoder_programs import DecoderProgram

UNTAGGED = ""
PROGRAMS: dict[str, "DecoderProgram"] = {}


def use_decoders(commands: Mapping[str, Sequence[str]], folder: Path) -> None:
    """Replace the registered decoder programs. Each starts in `folder` when a payload first needs it."""
    while PROGRAMS:
        PROGRAMS.popitem()[1].stop()
    if commands:
        from dbos_tui.payloads.decoder_programs import DecoderProgram

        PROGRAMS.update({tag: DecoderProgram(command, folder) for tag, command in commands.items()})
