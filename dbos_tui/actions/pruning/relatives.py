"""Reads the relatives that a prune meets while it completes one page's families."""

from collections.abc import Collection, Iterator

from dbos_tui.db.connection import Connection, in_batches
from dbos_tui.db.queries.retention import prunable
from dbos_tui.db.queries.retention.prunable import Link, PruneCandidate
from dbos_tui.db.queries.workflows.lookahead import Lookahead, Toward
from dbos_tui.model.retention import Retention

IDS_PER_READ = 25_000  # a whole page, so that each leaf of an index is fetched once


class RelativeReader:
    """Reads workflows and their children and forks for a prune, prefetching generations in a deep family."""

    def __init__(self, db: Connection, rule: Retention, most_links: int) -> None:
        self._db, self._rule, self._most_links = db, rule, most_links
        self._lookahead = Lookahead(db, Toward.ALL_RELATIVES, self._read_ahead)
        self._candidates: dict[str, PruneCandidate | None] = {}
        self._links: dict[str, list[Link]] = {}  # by parent or original
        self.huge: list[str] = []  # each has too many children and forks to read

    def candidates(self, ids: Collection[str]) -> dict[str, PruneCandidate]:
        """Return those of these workflows that exist."""
        unread = [each for each in ids if each not in self._candidates]
        known = {each: found for each in ids if (found := self._candidates.get(each))}
        return known | prunable.read_candidates(self._db, self._rule, unread)

    def children_and_forks(self, level: list[str]) -> Iterator[list[Link]]:
        """Yield lists of (parent or original, child or fork) ID pairs for the workflows in `level`.

        A workflow with too many to read is added to `self.huge` instead.
        """
        self._lookahead.reach(level)
        yield [link for each in level for link in self._links.get(each, ())]
        waiting = list(in_batches([each for each in level if each not in self._links], IDS_PER_READ))
        while waiting:
            if (links := self._read_links(ids := waiting.pop())) is not None:
                yield links
            elif len(ids) > 1:
                waiting += ids[: len(ids) // 2], ids[len(ids) // 2 :]
            else:
                self.huge.append(ids[0])

    def _read_links(self, ids: Collection[str]) -> list[Link] | None:
        return prunable.read_children_and_forks(self._db, ids, self._most_links, by_steps=True)

    def _read_ahead(self, ids: list[str]) -> None:
        # Rows before links, as in the walk: the recheck notices a row that changed after it was read.
        self._candidates |= dict.fromkeys(ids) | prunable.read_candidates(self._db, self._rule, ids)
        if (links := self._read_links(ids)) is not None:
            self._links |= {each: [] for each in ids}
            for link in links:
                self._links[link[0]].append(link)
