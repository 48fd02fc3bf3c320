"""The context that every read takes: a connection, a scope and settings."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from dbos_tui.db.connection import Connection
from dbos_tui.db.driver import Driver, driver_for
from dbos_tui.model.notes import Note, unavailable
from dbos_tui.model.payload_visibility import Disclosure
from dbos_tui.model.preferences import NO_PREFERENCES
from dbos_tui.model.scope import EVERYTHING, Scope
from dbos_tui.model.target import ExportTarget, Target
from dbos_tui.model.thresholds import DEFAULT_THRESHOLDS
from dbos_tui.model.words import count_of

Progress = Callable[[str], AbstractContextManager[object]]


class Inspector:
    """A read-only connection for one thread, with the scope and settings that reads use."""

    def __init__(
        self,
        target: Target,
        scope: Scope = EVERYTHING,
        *,
        purpose: str = "read",
        clock: Callable[[], int] | None = None,
    ) -> None:
        self.target = target
        self.scope = scope
        self.db = Connection(_driver(target, purpose), clock)
        # `with inspector.progress("how far it has got"):` goes around each slow part of a long read.
        self.progress: Progress = nullcontext
        self.report: Callable[[str], None] = lambda text: None  # the same for a log, now and then
        self.harmless_steps: frozenset[str] = frozenset()  # from the configuration
        self.preferences = NO_PREFERENCES
        self.thresholds = DEFAULT_THRESHOLDS
        self.reach: Sequence[str] | None = None  # the options that select this database in a command
        self.disclosure = Disclosure.AS_STORED

    @property
    def hides_values(self) -> bool:
        """Return whether sentences must leave out stored values. For error messages, see `shows_message`."""
        return self.disclosure.hides_values

    def shows_message(self, *, readable: bool) -> bool:
        """Return whether a sentence may quote an error. Undecoded text is only for a person at a terminal."""
        return self.disclosure >= (Disclosure.SHAPES if readable else Disclosure.AS_STORED)

    def now(self) -> int:
        return self.db.now()

    def row_security_notes(self) -> list[Note]:
        """Return a note if row security may hide rows from this role, so that no answer proves health."""
        if not (tables := sorted(self.db.schema.row_security)):
            return []
        named = "workflow_status" if "workflow_status" in tables else tables[0]
        others = f" and {count_of(len(tables) - 1, 'other table')}" if len(tables) > 1 else ""
        return [
            unavailable(
                f"row security may hide rows of {named}{others} from this role;"
                " to see all, connect as the owner or with BYPASSRLS"
            )
        ]

    def interrupt(self) -> None:
        self.db.driver.interrupt()

    def close(self) -> None:
        self.db.driver.close()


def _driver(target: Target, purpose: str) -> Driver:
    if not isinstance(target, ExportTarget):
        return driver_for(target, purpose)
    from dbos_tui.export.opening import export_driver

    return export_driver(target)
