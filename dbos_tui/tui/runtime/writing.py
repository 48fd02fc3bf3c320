"""Applies a plan on its own thread, so that the screen stays responsive and can stop it."""

import threading
from collections.abc import Callable

from textual.widget import Widget

from dbos_tui.actions.declaration import Action, Plan
from dbos_tui.api import Database
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.results import Result
from dbos_tui.present.plans import tally


class ActionRunner:
    """An action that is being applied in the background. Its callbacks run on the owner widget's task."""

    def __init__(
        self,
        owner: Widget,
        db: Database,
        action: Action,
        plan: Plan,
        progress: Callable[[int], object],
        done: Callable[[list[Result]], object],
        failed: Callable[[InspectorError], object],
    ) -> None:
        self.is_stopped = False
        self._name, self._outcome = action.name, "nothing was changed"

        def tell(callback: Callable[..., object], argument: object) -> None:
            if owner.is_attached:
                owner.call_later(callback, argument)

        def apply() -> None:
            try:
                results = db.apply(action, plan, lambda n: tell(progress, n), lambda: self.is_stopped)
            except Exception as error:
                if not isinstance(error, InspectorError):
                    self._outcome = f"unexpected {type(error).__name__}; H shows what was done"
                tell(failed if isinstance(error, InspectorError) else _raise, error)
            else:
                self._outcome = tally(results)
                tell(done, results)

        self.thread = threading.Thread(target=apply, name="dbos-tui action", daemon=True)
        self.thread.start()

    def stop(self) -> None:
        """Ask the action to stop after the current batch."""
        self.is_stopped = True

    def finish(self, say: Callable[[str], object]) -> None:
        """Wait for the action to end and report its outcome through `say`, after the UI has closed."""
        say(f"{self._name}: finishing the current batch; Ctrl+C quits without waiting")
        self.thread.join()
        say(f"{self._name}: {self._outcome}")


def _raise(error: Exception) -> None:
    raise error
