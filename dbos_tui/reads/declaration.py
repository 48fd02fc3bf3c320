"""How a read is declared. Its subcommand, JSON, help and MCP tool derive from the declaration."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from dbos_tui.model.filters import Filter
from dbos_tui.model.notes import Note
from dbos_tui.reads.inspector import Inspector
from dbos_tui.text.columns import Clock, Column, RowT

P = ParamSpec("P")

LARGEST_INTEGER = 2**31 - 1


@dataclass(frozen=True)
class ReadParam:
    """A parameter of a read. If the user omits it, it is not passed, so the function's default applies."""

    name: str  # as the flag is spelled, without the dashes before it
    help: str
    kind: type[str] | type[int] | type[bool] | type[Filter] | type[list[str]] = str
    metavar: str | None = None
    positional: bool = False
    required: bool = False
    choices: tuple[str, ...] = ()
    short: str | None = None  # a one-letter flag
    keyword: str | None = None  # the function's name for it, where that differs
    for_agents: bool = True  # False if it blocks, or is only about printing
    once: bool = False  # a second value is refused, and does not replace the first
    repeats: bool = False  # a Filter that may be given several times, and is passed as a list


DEFAULT_LIMIT = 50
LIMIT = ReadParam("limit", f"default {DEFAULT_LIMIT}, 0 for all", int, "N")
WORKFLOW_ID = ReadParam("workflow_id", "the workflow's ID", metavar="ID", positional=True, required=True)
FILTER = ReadParam(
    "filter", "such as status:error name:check* since:2h", Filter, positional=True, keyword="query"
)


@dataclass(frozen=True)
class TableOutput(Generic[RowT]):
    """The output format of a read with any number of rows: a table, or a JSON array."""

    columns: Sequence[Column[Any]]
    json: Callable[[RowT], object]
    # The rows as the columns take them, where that is not as they are.
    arrange: Callable[[Iterable[RowT]], Iterable[Any]] = iter
    # Safe lines for people, in place of the table.
    text: Callable[[list[RowT], Clock], Iterable[str]] | None = None


@dataclass(frozen=True)
class SingleOutput(Generic[RowT]):
    """The output format of a read with exactly one row: safe lines, or one JSON document."""

    text: Callable[[RowT, Clock], Iterable[str]]
    json: Callable[[RowT], object]


@dataclass(frozen=True)
class VerbatimOutput:
    """The output format of a read whose rows are pieces of one text, printed as they are."""

    not_with_json: str = ""  # the flag that asked for it, if --json is then a mistake


OutputFormat = TableOutput[Any] | SingleOutput[Any] | VerbatimOutput


@dataclass
class Answer(Generic[RowT]):
    """A read's rows, with its notes, cursor and exit status.

    The rows may be an iterator that queries as it goes. The other fields are then final only once it has
    ended.
    """

    rows: Iterable[RowT]
    notes: list[Note] = field(default_factory=list)
    empty: str = ""  # what it means if there are no rows
    cursor: str | None = None  # the `after` that continues from the rows taken so far
    exit_status: int = 0
    shape: OutputFormat | None = None  # where the parameters make it differ from the read's
    is_slow: bool = False  # rows are slow to come, so each is worth showing at once

    @property
    def only(self) -> RowT:
        """Return the single row. Raise ValueError if there is not exactly one."""
        (row,) = self.rows
        return row


AnswerT = TypeVar("AnswerT", bound=Answer[Any])


@dataclass(frozen=True)
class Read(Generic[P, AnswerT]):
    """A read-only command: its name, help, parameters, function and output format."""

    words: tuple[str, ...]  # ("workflow", "list") or ("problems",)
    help: str
    function: Callable[Concatenate[Inspector, P], AnswerT]
    shape: OutputFormat
    params: tuple[ReadParam, ...] = ()
    # True for a listing, which warns of a mistyped --app and is empty on a schema without the feature.
    lists: bool = False
    for_agents: bool = True  # False if it blocks or writes a file
    value_keys: tuple[str, ...] = ()  # JSON keys that hold stored values, besides those of `stored_json`
    message_keys: tuple[str, ...] = ()  # those that hold an error message, or a name read from a payload

    @property
    def name(self) -> str:
        return " ".join(self.words)

    def __call__(self, inspector: Inspector, /, *args: P.args, **kwargs: P.kwargs) -> AnswerT:
        return self.function(inspector, *args, **kwargs)
