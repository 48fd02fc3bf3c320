"""Starts the TUI. Bad options and connections are reported first, before it takes over the screen."""

import gc
import os
import sys
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module

from dbos_tui.api import Database
from dbos_tui.cli import USUAL_GC_THRESHOLDS
from dbos_tui.cli.command import connection_from
from dbos_tui.cli.output import say
from dbos_tui.config.decoders import decoding_with
from dbos_tui.config.file import (
    DEFAULT_REFRESH_SECONDS,
    MAX_REFRESH_SECONDS,
    MIN_REFRESH_SECONDS,
    load_config,
)
from dbos_tui.config.saved_state import SavedState
from dbos_tui.config.toml_values import suggestion
from dbos_tui.model.errors import UsageError
from dbos_tui.model.filters import parse_filter

START_SECONDS = 1


def run_tui(arguments: Namespace) -> int:
    _pause_garbage_collection()
    config = load_config()
    _check_tui_options(arguments)
    if not os.environ.get("NO_COLOR"):
        os.environ.pop("NO_COLOR", None)  # an empty one leaves colour on, and Textual would turn it off
    with ExitStack() as cleanup:
        cleanup.enter_context(decoding_with(config.decoders, config.path))
        if arguments.demo:
            from dbos_tui.demo import running_demo

            arguments.db = cleanup.enter_context(running_demo())
        connection = connection_from(arguments, config)
        db = Database(connection, config.filters) if connection else None
        if db:
            with _importing_textual(), db.connection.origin_in_errors():
                db.now()
                db.why_closed()  # reading the catalog is what finds a database without DBOS tables
        text = arguments.filter or ""
        query = db.filter(text) if db else parse_filter(text, config.filters)
        if db and arguments.open:
            from dbos_tui.reads.workflows.short_ids import whole_id

            arguments.open = db.read(whole_id, arguments.open)
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise UsageError("the TUI needs a terminal; for a script, try `dbos-tui workflow list`")

        from dbos_tui.tui.app import InspectorApp, StartupView
        from dbos_tui.tui.kit.themes import THEMES
        from dbos_tui.tui.runtime.session import Preferences

        if config.theme is not None and config.theme not in THEMES:
            raise UsageError(
                f"{config.path}: unknown theme {config.theme!r}; {suggestion(config.theme, THEMES)}"
            )
        refresh = config.refresh_seconds if arguments.refresh is None else arguments.refresh
        preferences = Preferences(
            config, SavedState.load(), refresh or DEFAULT_REFRESH_SECONDS, not refresh, arguments.read_only
        )
        app = InspectorApp(StartupView(connection, query, arguments.open, db), preferences)
        try:
            app.run()
        finally:
            if session := app.router.session:
                session.close()
                session.wait_until_closed(say)
        if app.crash:
            raise app.crash
    return 0


@contextmanager
def _importing_textual() -> Iterator[None]:
    """Import Textual on another thread, while the block waits for the database."""
    thread = threading.Thread(target=import_module, args=["textual.app"])
    thread.start()
    try:
        yield
    finally:
        thread.join()


def _pause_garbage_collection() -> None:
    """Turn off garbage collection for the first second, in which it would cost a tenth of start-up."""

    def resume() -> None:
        gc.freeze()
        gc.set_threshold(*USUAL_GC_THRESHOLDS)
        gc.enable()

    gc.disable()
    timer = threading.Timer(START_SECONDS, resume)
    timer.daemon = True
    timer.start()


def _check_tui_options(arguments: Namespace) -> None:
    if arguments.json:
        raise UsageError("--json is for a command, such as `dbos-tui workflow list --json`")
    if arguments.refresh and not MIN_REFRESH_SECONDS <= arguments.refresh <= MAX_REFRESH_SECONDS:
        raise UsageError(f"--refresh takes 0, or from {MIN_REFRESH_SECONDS} to {MAX_REFRESH_SECONDS} seconds")
