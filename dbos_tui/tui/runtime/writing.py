"""A plan being carried out on a thread of its own, so that the screen stays alive and can stop it."""

import threading
from collections.abc import Callable

from textual.widget import Widget

from dbos_tui.actions.declaration import Action, Plan
from dbos_tui.api import Database
from dbos_tui.model.errors import InspectorError
from dbos_tui.model.results import Result


class Writing:
    """The callbacks run on the owner's task."""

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
        self.stopping = False

        def tell(callback: Callable[..., object], news: object) -> None:
            if owner.is_attached:
                owner.call_later(callback, news)

        def apply() -> None:
            try:
                results = db.apply(action, plan, lambda n: tell(progress, n), lambda: self.stopping)
            except Exception as error:
                tell(failed if isinstance(error, InspectorError) else _raise, error)
            else:
                tell(done, results)

        self.thread = threading.Thread(target=apply, name="dbos-tui action", daemon=True)
        self.thread.start()

    def stop(self) -> None:
        self.stopping = True


def _raise(error: Exception) -> None:
    raise error
