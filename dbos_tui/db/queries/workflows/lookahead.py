"""Lets code walk a family one level at a time without a round trip for each level.

A recursive query guesses which workflows the walk will reach, and their rows are read at once. The walk
still decides where it goes, and reads whatever the guess missed, so a guess changes only the cost.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import Enum, auto
from typing import Generic, TypeVar

from dbos_tui.db.connection import Connection
from dbos_tui.db.sql import id_table, join, sql
from dbos_tui.model.errors import QueryFailed, Refused

T = TypeVar("T")

SHALLOW_LEVELS = 2  # a workflow and its children: most families end there, and are not worth a guess
WIDE_LEVEL = 1_000  # workflows, which are worth a round trip of their own
FIRST_GUESS, GUESS_GROWTH, LARGEST_GUESS = 500, 4, 8_000


class Toward(Enum):
    """Which relatives a traversal of workflows follows: children, parents or all."""

    CHILDREN = auto()
    UNSUCCESSFUL_CHILDREN = auto()  # and forks, which may stand for them
    PARENTS = auto()  # and originals
    ALL_RELATIVES = auto()


# Each is the table and column that hold a link, and a SELECT of the IDs that it leads to from `family.id`.
_CHILD = (
    "workflow_status",
    "parent_workflow_id",
    "SELECT workflow_uuid AS id FROM @workflow_status WHERE parent_workflow_id = family.id",
)
_STARTED = (
    "operation_outputs",
    "child_workflow_id",
    """SELECT child_workflow_id AS id FROM @operation_outputs WHERE workflow_uuid = family.id
       AND child_workflow_id <> '' AND function_name <> 'DBOS.getResult'""",
)
_FORK = (
    "workflow_status",
    "forked_from",
    "SELECT workflow_uuid AS id FROM @workflow_status WHERE forked_from = family.id",
)
_PARENT = (
    "workflow_status",
    "parent_workflow_id",
    "SELECT parent_workflow_id AS id FROM @workflow_status WHERE workflow_uuid = family.id",
)
_ORIGINAL = (
    "workflow_status",
    "forked_from",
    "SELECT forked_from AS id FROM @workflow_status WHERE workflow_uuid = family.id",
)
_LINKS = {
    Toward.CHILDREN: (_CHILD, _STARTED),
    Toward.UNSUCCESSFUL_CHILDREN: (_CHILD, _STARTED, _FORK),
    Toward.PARENTS: (_PARENT, _ORIGINAL),
    Toward.ALL_RELATIVES: (_CHILD, _STARTED, _FORK, _PARENT, _ORIGINAL),
}
_NOT_SUCCEEDED = """(SELECT ws.status FROM @workflow_status ws WHERE ws.workflow_uuid = link.id LIMIT 1)
                    <> 'SUCCESS'"""


def _reachable(
    db: Connection, ids: Collection[str], toward: Toward, behind: Collection[str], most: int
) -> list[str]:
    """Return up to `most` IDs that links lead to from these, nearest first, without passing `behind`."""
    links = [sql(select) for table, column, select in _LINKS[toward] if db.schema.has(table, column)]
    if not links:
        return []
    # Postgres stops the recursion at the outer LIMIT. The inner one makes it look up each link by itself.
    rows = db.query(
        """WITH RECURSIVE family AS ({start} UNION
             SELECT link.id FROM family, LATERAL ({links} LIMIT {most}) link
             WHERE link.id <> '' AND link.id NOT IN ({behind}) AND {wanted})
           SELECT id FROM family LIMIT {most}""",
        start=id_table(ids),
        links=join(" UNION ALL ", links),
        behind=id_table(behind),
        wanted=sql(_NOT_SUCCEEDED if toward is Toward.UNSUCCESSFUL_CHILDREN else "TRUE"),
        most=len(ids) + most,
    )
    return [row["id"] for row in rows]


class Lookahead:
    """Prefetches for a level-by-level traversal of related workflows, to save round trips.

    Once it is several levels deep, `read` is called with the IDs that it will probably reach: at most
    `first_guess` the first time, and more later.
    """

    def __init__(
        self,
        db: Connection,
        toward: Toward,
        read: Callable[[list[str]], object],
        first_guess: int = FIRST_GUESS,
    ) -> None:
        self._db, self._toward, self._read = db, toward, read
        self._is_useful = db.dialect.is_postgres  # SQLite has no round trips to save
        self._depth, self._size = 0, first_guess
        self._previous: Collection[str] = ()
        self._known: set[str] = set()

    def reach(self, level: Collection[str]) -> None:
        """Note that the traversal is about to read these workflow IDs, and prefetch beyond them if it is
        deep.
        """
        self._depth += 1
        behind, self._previous = self._previous, level
        new = set(level) - self._known
        if self._is_useful and self._depth > SHALLOW_LEVELS and 0 < len(new) < WIDE_LEVEL:
            try:
                guess = _reachable(self._db, new, self._toward, behind, self._size)
                self._read([each for each in guess if each not in self._known])
                self._known.update(guess)
            except (QueryFailed, Refused):  # the walk may not need the rows that were too many or too slow
                self._is_useful = False
            self._size = min(self._size * GUESS_GROWTH, LARGEST_GUESS)
        self._known |= new


class LevelReader(Generic[T]):
    """Wraps `read`, a lookup by workflow IDs, with a cache and prefetching for one traversal of relatives."""

    def __init__(
        self,
        db: Connection,
        toward: Toward,
        read: Callable[[Sequence[str]], Mapping[str, T]],
        first_guess: int = FIRST_GUESS,
    ) -> None:
        self._read = read
        self._lookahead = Lookahead(db, toward, self._fill, first_guess)
        self._asked: set[str] = set()
        self._found: dict[str, T] = {}

    def __call__(self, level: Sequence[str]) -> dict[str, T]:
        self._lookahead.reach(level)
        self._fill(level)
        return {each: self._found[each] for each in level if each in self._found}

    def _fill(self, ids: Sequence[str]) -> None:
        if new := [each for each in ids if each not in self._asked]:
            self._found.update(self._read(new))
            self._asked.update(new)
