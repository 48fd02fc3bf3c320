"""The one way to a write: is it allowed, what would it do, do it, log it."""

from collections.abc import Callable
from contextlib import closing

from dbos_tui.actions.declaration import Action, Plan, Request
from dbos_tui.db.link import link_to
from dbos_tui.db.reader import Reader
from dbos_tui.db.schema import Schema
from dbos_tui.model.errors import Refused
from dbos_tui.model.results import Result
from dbos_tui.model.target import Target


class Gate:
    def __init__(self, target: Target, read_only_reason: str | None = None) -> None:
        self._target = target
        self._read_only_reason = read_only_reason

    def why_closed(self, schema: Schema) -> str | None:
        """Why no action at all is possible."""
        if schema.sharded:
            return "this schema is sharded, and writes to it need the SDK's shard keys"
        return self._read_only_reason or schema.write_obstacle

    def why_unavailable(self, action: Action, schema: Schema) -> str | None:
        if closed := self.why_closed(schema):
            return f"actions are off: {closed}"
        return next(filter(None, (schema.lacks(*need) for need in action.needs)), None)

    def plan(self, db: Reader, action: Action, request: Request) -> Plan:
        if reason := self.why_unavailable(action, db.schema):
            raise Refused(reason)
        return action.plan(db, request)

    def apply(
        self,
        action: Action,
        plan: Plan,
        progress: Callable[[int], None] = lambda finished: None,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> list[Result]:
        """A result for every target of the plan. Blocks, on a connection of its own."""
        if plan.objection:
            raise Refused(plan.objection)
        results = {result.target: result for result in plan.targets}
        with closing(link_to(self._target, "write")) as link:
            db, finished = Reader(link), 0
            if reason := self.why_unavailable(action, db.schema):
                raise Refused(reason)
            for batch in plan.batches():
                if should_stop():
                    break
                with link.writing():
                    applied = batch.apply(db)
                results |= {result.target: result for result in applied}
                finished += len(batch.targets)
                progress(finished)
        return list(results.values())
