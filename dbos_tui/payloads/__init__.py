"""Decodes stored text into a value tree, without running any of it."""

from dbos_tui.payloads.decoder import decode
from dbos_tui.payloads.errors import error_chain, root_error
from dbos_tui.payloads.formats import language_of
from dbos_tui.payloads.markers import is_null, is_stream_end, wake_time_ms
from dbos_tui.payloads.search import contains

__all__ = [
    "contains",
    "decode",
    "error_chain",
    "is_null",
    "is_stream_end",
    "language_of",
    "root_error",
    "wake_time_ms",
]
