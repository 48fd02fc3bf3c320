"""The interface through which the TUI, the command line and the MCP server read and change a database."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from inspect import signature
from typing import TYPE_CHECKING, Any, Concatenate, Self, TypeVar, cast

from dbos_tui.config.connection import ConnectionChoice
from dbos_tui.model.errors import NotFound, Refused, Unsupported, UsageError
from dbos_tui.model.filters import Filter
from dbos_tui.model.notes import Note, inferred, unavailable
from dbos_tui.model.payload_visibility import Disclosure
from dbos_tui.model.results import Result
from dbos_tui.model.scope import Scope
from dbos_tui.model.target import ExportTarget
from dbos_tui.model.times import full_time
from dbos_tui.present.copyable_text import connection_options
from dbos_tui.reads.declaration import Answer, P, Read, ReadParam
from dbos_tui.reads.inspector import Inspector, Progress

if TYPE_CHECKING:
    from dbos_tui.actions.declaration import Action, Plan, Request
    from dbos_tui.actions.gate import Gate
    from dbos_tui.actions.repairs.repair import Repair

T = TypeVar("T")

_SHARDED = unavailable("this schema is sharded, so it can be read but takes no actions")
_FROM_AN_EXPORT = (
    "from an export: the application's other work is not in it, so its silence here proves nothing"
)


class Database:
    """One DBOS system database, connected on first use.

    Only one thread may use it, except that any thread may call `interrupt`, `apply`, `repair` and `follow`.
    """

    def __init__(
        self,
        connection: ConnectionChoice,
        saved_filters: Mapping[str, str] | None = None,
        *,
        purpose: str = "read",
        clock: Callable[[], int] | None = None,
        progress: Progress = nullcontext,
        report: Callable[[str], None] = lambda text: None,
    ) -> None:
        self.connection = connection
        self.scope = Scope(connection.apps or None)  # may be changed between reads
        self.disclosure = Disclosure.AS_STORED
        self._saved_filters, self._clock = saved_filters, clock
        self._inspector = Inspector(connection.target, purpose=purpose, clock=clock)
        self._inspector.progress, self._inspector.thresholds = progress, connection.thresholds
        self._inspector.report, self._inspector.harmless_steps = report, connection.harmless_steps
        self._inspector.preferences = connection.preferences
        self._known_scope: Scope | None = None

    def read(self, question: Callable[Concatenate[Inspector, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a `Read`, or any function that takes an `Inspector` first, in the current scope.

        A `Read`'s answer also gets notes on row security, the scope and filters that are probably
        mistaken.
        """
        self._inspector.scope, self._inspector.disclosure = self.scope, self.disclosure
        is_export = isinstance(self.connection.target, ExportTarget)  # which takes no action
        self._inspector.reach = None if is_export else connection_options(self.connection, self.scope)
        if not isinstance(question, Read):
            return question(self._inspector, *args, **kwargs)
        try:
            answer = question(self._inspector, *args, **kwargs)
        except Unsupported as missing:
            if not question.lists:
                raise
            return cast(T, Answer([], [*self.notes_on_listings(), unavailable(str(missing))]))
        except NotFound as absent:
            if hidden := self._inspector.row_security_notes():
                raise NotFound(f"{absent} ({hidden[0].text})") from None
            raise
        notes = self.notes_on_listings() if question.lists else self._inspector.row_security_notes()
        if question.lists and isinstance(answer.rows, Iterator):
            answer.rows = _until_unsupported(answer, answer.rows)
        if self._inspector.db.schema.is_export and not question.lists:
            notes = [inferred(f"as of {full_time(self.now())}, {_FROM_AN_EXPORT}")]
        answer.notes[:] = dict.fromkeys([*notes, *answer.notes])
        if filters := [each for each in (*args, *kwargs.values()) if isinstance(each, Filter)]:
            self._add_filter_hints(answer, filters)
        return cast(T, answer)

    def _add_filter_hints(self, answer: Answer[Any], filters: Sequence[Filter]) -> None:
        """Add notes to the answer about filters that are probably mistaken, or why nothing matched."""
        from dbos_tui.reads.workflows.filter_hints import notes_on_units, why_nothing_matches

        def watched(rows: Iterable[Any]) -> Iterator[Any]:
            is_empty = True
            for row in rows:
                is_empty = False
                yield row
            answer.notes += self.read(why_nothing_matches, filters[0]) if is_empty else []

        answer.notes += (note for each in filters for note in notes_on_units(each))
        if isinstance(answer.rows, Iterator):
            answer.rows = watched(answer.rows)
        elif not answer.rows:
            answer.notes += self.read(why_nothing_matches, filters[0])

    def ask(self, read: Read[..., Any], given: Mapping[str, Any], after: str | None = None) -> Answer[Any]:
        """Run a `Read` with its parameters by name, as a user typed them. `after` is an earlier answer's
        cursor.
        """

        def parsed(param: ReadParam, value: Any) -> Any:
            if param.kind is not Filter:
                return value
            return [self.filter(each) for each in value] if param.repeats else self.filter(value)

        arguments = {
            param.keyword or param.name.replace("-", "_"): parsed(param, value)
            for param in read.params
            if (value := given.get(param.name)) is not None
        }
        ids = {p.name: given[p.name] for p in read.params if p.metavar == "ID" and given.get(p.name)}
        whole = {name: self.whole_id(typed) for name, typed in ids.items() if isinstance(typed, str)}
        arguments |= whole
        if after is not None:
            if "after" not in signature(read.function).parameters:
                raise UsageError(f"that is not a cursor of {read.name}")
            arguments["after"] = after
        answer: Answer[Any] = self.read(read, **arguments)
        answer.notes += (
            inferred(f"took {ids[name]} for {each}") for name, each in whole.items() if each != ids[name]
        )
        return answer

    def whole_id(self, typed: str) -> str:
        """Return the one workflow UUID that begins with `typed`, or else `typed`. Actions never use it."""
        from dbos_tui.reads.workflows.short_ids import whole_id

        return self.read(whole_id, typed)

    def filter(self, text: str) -> Filter:
        """Parse a filter, with saved filters expanded. Refuse one that would reveal hidden values."""
        from dbos_tui.reads.workflows.listing import read_filter

        return self.read(read_filter, text, self._saved_filters)

    def notes_on_listings(self) -> list[Note]:
        """Return the notes that apply to every listing: row security, an unknown application, sharding."""
        sharded = [_SHARDED] * self._inspector.db.schema.sharded
        return [*self._inspector.row_security_notes(), *self._scope_notes(), *sharded]

    def _scope_notes(self) -> list[Note]:
        """Return a note if the scope names an unknown application. A valid scope is checked once."""
        if self.scope.apps and self.scope != self._known_scope:
            from dbos_tui.reads.applications.scope_check import unknown_app_message

            if doubt := self.read(unknown_app_message):
                return [inferred(doubt)]
            self._known_scope = self.scope
        return []

    def now(self) -> int:
        """Return the database's time in epoch milliseconds. Raise if no DBOS database can be reached."""
        return self._inspector.now()

    def why_closed(self) -> str | None:
        """Return why no action at all is possible, such as a read-only connection, or None."""
        from dbos_tui.actions.availability import why_closed  # a read starts sooner without it

        return why_closed(self._inspector.db.schema, self.connection.read_only_reason)

    def why_unavailable(self, action: "Action") -> str | None:
        """Return why this action cannot be applied to this database, or None if it can."""
        return self._gate.why_unavailable(action, self._inspector.db.schema)

    def recover(self) -> None:
        """Roll back a SQLite commit that a killed writer left unfinished, so that the file can be read."""
        self._gate.recover()

    def request(
        self,
        action: "Action",
        named: Sequence[str],
        filter_text: str | None,
        options: Mapping[str, Any],
        remark: Callable[[Note], object],
    ) -> "Request":
        """Build an action's request, for the named targets or for every workflow that the filter matches.

        `remark` is called with each note for the user.
        """
        from dbos_tui.actions.declaration import Request, Subject
        from dbos_tui.model.periods import period_of
        from dbos_tui.reads.workflows.filter_hints import filter_among_ids
        from dbos_tui.reads.workflows.listing import WORKFLOWS

        if action.subject is not Subject.DATABASE and bool(named) == (filter_text is not None):
            raise UsageError(f"{action.name} takes either IDs or --filter")
        for note in self._inspector.row_security_notes():
            remark(note)
        if action.subject is Subject.DATABASE:
            for note in self._scope_notes():
                remark(note)
            return Request((), options, self.scope, named=False)
        if filter_text is None:
            for note in self.read(filter_among_ids, named) if action.takes_filter else ():
                remark(note)
            return Request(tuple(dict.fromkeys(named)), options, self.scope)
        query = replace(self.filter(filter_text), excludes_undecodable=True)
        if not query.terms:
            raise UsageError("the filter is empty; to take every workflow, write --filter 'id:*'")
        found = self.read(WORKFLOWS.function, query, limit=0, columns="")  # a filter that cannot work raises
        self._add_filter_hints(found, [query])
        targets = tuple(row.id for row in found.rows)
        for note in (*self._scope_notes(), *found.notes):
            remark(note)
        has_period = period_of(query, self.now())[0] is not None
        return Request(targets, options, self.scope, named=False, has_period=has_period)

    def plan(self, action: "Action", request: "Request") -> "Plan":
        """Return what the action would do for this request, without changing anything."""
        filters = {p.name for p in action.params if p.kind is Filter} & request.options.keys()
        parsed = {name: self.filter(request.options[name]) for name in filters}
        if any(term.masks_errors for query in parsed.values() for term in query.terms):
            raise Refused(
                "this plan would search whole errors; it needs a server started with `mcp --payloads`"
            )
        spelled_out = {name: query.text for name, query in parsed.items()}
        request = replace(
            request, options={**request.options, **spelled_out}, harmless=self.connection.harmless_steps
        )
        return self._gate.plan(self._inspector.db, action, request)

    def apply(
        self,
        action: "Action",
        plan: "Plan",
        progress: Callable[[int], None] = lambda finished: None,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> list[Result]:
        """Carry out a plan and return each target's result. `should_stop` can end it between batches."""
        return self._gate.apply(action, plan, progress, should_stop)

    def repair(
        self, action: "Action", request: "Request", plan: "Plan", *, gradual: bool = False
    ) -> "Repair":
        """Return a `Repair` whose `run` applies this confirmed plan, then polls the workflows it starts.

        `gradual` applies a retry a few workflows at a time, and needs a plan that has `families`.
        """
        from dbos_tui.actions.repairs.repair import ConfirmedAction, Repair

        if gradual and (plan.objection or plan.confirm_word or not plan.families):
            raise Refused(plan.objection or "only a confirmed retry can go in waves; nothing was changed")
        request = replace(request, harmless=self.connection.harmless_steps)
        confirmed = ConfirmedAction(self._gate, action, request, plan, gradual)
        return Repair(self._repair_inspector(), plan.targets, confirmed)

    def follow(self, results: Sequence[Result]) -> "Repair":
        """Return a `Repair` whose `run` changes nothing, and polls the workflows that an action started.

        `results` come from `apply` or from the action log.
        """
        from dbos_tui.actions.repairs.repair import Repair

        return Repair(self._repair_inspector(), results)

    def _repair_inspector(self) -> Inspector:
        inspector = Inspector(self.connection.target, purpose="repair", clock=self._clock)
        inspector.disclosure = self.disclosure
        return inspector

    def expire_schema(self) -> None:
        """Let a stale schema be read again. A long-running front end calls this between reads."""
        self._inspector.db.expire_schema()

    def limit_time(self, seconds: float) -> None:
        """Make every query that starts more than `seconds` from now raise Cancelled."""
        self._inspector.db.limit_time(seconds)

    def interrupt(self) -> None:
        """Cancel the running read. Any thread may call this."""
        self._inspector.interrupt()

    def close(self) -> None:
        self._inspector.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def _gate(self) -> "Gate":
        from dbos_tui.actions.gate import Gate  # a read starts sooner without it

        return Gate(self.connection.target, self.connection.read_only_reason)


def _until_unsupported(answer: Answer[T], rows: Iterator[T]) -> Iterator[T]:
    """Yield the rows. If the schema lacks what they need, stop and add a note to the answer."""
    try:
        yield from rows
    except Unsupported as missing:
        answer.notes.append(unavailable(str(missing)))
        answer.empty = ""
