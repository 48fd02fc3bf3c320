"""A search as a stream of workflows, with its progress on a terminal."""

import sys
from collections.abc import Iterator
from itertools import islice

from dbos_tui.cli.command import Call
from dbos_tui.cli.output import say
from dbos_tui.model.filters import Filter
from dbos_tui.model.words import count_of
from dbos_tui.model.workflow import Workflow
from dbos_tui.reads.workflows import search

STREAMING_PAGE_ROWS = 2_000
_CLEAR_LINE = "\r\x1b[K"


def matching(call: Call, query: Filter, limit: int = 0) -> Iterator[Workflow]:
    return islice(_rows(call, query, min(limit or STREAMING_PAGE_ROWS, STREAMING_PAGE_ROWS)), limit or None)


def _rows(call: Call, query: Filter, page_rows: int) -> Iterator[Workflow]:
    # JSON leaves its last line open, and the progress would write over it.
    shows_progress = sys.stderr.isatty() and not (call.wants_json and sys.stdout.isatty())
    chunks, clock = search(call.inspector, query, page_rows=page_rows), call.clock()
    found, progress = 0, ""
    while True:
        try:
            sys.stdout.flush()
            if shows_progress and progress:
                print(f"{progress}; Ctrl+C stops", end="", file=sys.stderr, flush=True)
            try:
                chunk = next(chunks, None)
            finally:
                if shows_progress and progress:
                    print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)
        except KeyboardInterrupt:
            say(f"stopped: {progress or 'nothing was searched'}")
            raise
        if chunk is None:
            return
        if chunk.unsearched:
            say(f"left out {count_of(chunk.unsearched, 'workflow')} with payloads too large to search")
        yield from chunk.rows
        found += len(chunk.rows)
        if chunk.reached:
            progress = f"searched back to {clock.short(chunk.reached.created_at)}, found {found:,}"
