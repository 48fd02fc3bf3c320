"""The settings from config.toml that change what reads show."""

from collections.abc import Mapping
from dataclasses import dataclass, field

LINK_PLACEHOLDERS = ("workflow_id", "name", "executor_id", "trace_id", "from_ms", "to_ms")


@dataclass(frozen=True)
class Preferences:
    """The failures to ignore, the extra columns to list, and the links to offer."""

    ignore: tuple[str, ...] = ()  # filters, with saved filters written out
    columns: tuple[str, ...] = ()  # of the workflow list
    links: Mapping[str, str] = field(default_factory=dict)  # URL templates by name, for `str.format`


NO_PREFERENCES = Preferences()
