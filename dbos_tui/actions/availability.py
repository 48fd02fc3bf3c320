"""Whether actions are on at all. It stands apart from the gate, since the TUI asks before its first rows."""

from dbos_tui.db.schema import Schema


def why_closed(schema: Schema, read_only_reason: str | None) -> str | None:
    """Return why no action at all is possible, or None if actions are on."""
    if schema.sharded:
        return "this schema is sharded, and writes to it need the SDK's shard keys"
    return read_only_reason or schema.write_obstacle
