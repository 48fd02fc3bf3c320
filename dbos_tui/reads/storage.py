"""`storage`: the space used by each table and each workflow name."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.retention import storage
from dbos_tui.db.queries.retention.orphans import OrphanCount, count_orphans, orphan_tables
from dbos_tui.db.queries.retention.storage import NameCount
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.model.notes import Note, capped, sampled
from dbos_tui.model.retention import NameUsage, Storage, StorageUsage, TableUsage
from dbos_tui.model.scope import EVERYTHING
from dbos_tui.model.times import DAY
from dbos_tui.present.storage import storage_json, storage_lines
from dbos_tui.reads.declaration import Answer, Read, SingleOutput
from dbos_tui.reads.inspector import Inspector

EXACT_WORKFLOWS = 10_000
LEAST_WEIGHED = 200  # of each name
MOST_NAME_COUNTS = 2_000  # a name has up to two
GROWTH_DAYS = 7
MOST_TABLES = 100


def _tables(db: Connection, names: list[str]) -> list[TableUsage]:
    extents = {extent.table: extent for extent in db.each(partial(storage.row_count_of, db), names)}
    # Under row security, a workflow that is hidden would pass for one that is gone.
    searched = [] if db.schema.row_security else orphan_tables(db)
    counted, relations = db.together(
        lambda: db.each(lambda shape: count_orphans(db, shape, extents[shape.name], EVERYTHING), searched),
        lambda: storage.read_table_statistics(db) if db.dialect.is_postgres else {},
    )
    orphans = {shape.name: count for shape, count in zip(searched, counted, strict=True)}
    tables = []
    for name, extent in extents.items():
        if name in relations:
            rows, size, dead = extent.rows, relations[name]["bytes"], relations[name]["dead"]
        else:
            wanted = extent.rows if extent.exact else EXACT_WORKFLOWS
            (rows, size), dead = storage.estimate_table_size(db, extent, wanted), None
        gone = orphans.get(name, OrphanCount(0, 0))
        tables.append(TableUsage(name, rows, size, dead, gone.rows, gone.bytes, not extent.exact))
    return sorted(tables, key=lambda table: (-table.bytes, table.name))


@dataclass(frozen=True)
class _Names:
    usages: list[NameUsage]  # largest first
    per_day: int  # workflows
    weighed: int  # how many workflows the sizes come from
    counts: list[NameCount]
    portion_weight: float  # 1 if every workflow was counted

    @property
    def is_sampled(self) -> bool:
        return self.portion_weight != 1 or self.weighed < sum(each.in_scope for each in self.counts)


def _shares(counts: list[NameCount]) -> dict[tuple[str, bool], float]:
    """Return the fraction of workflows to sample for each name that has too many to measure them all."""
    total = sum(each.in_scope for each in counts)
    if total <= EXACT_WORKFLOWS:
        return {}
    least = min(LEAST_WEIGHED, EXACT_WORKFLOWS // len(counts) + 10)
    wanted = ((each, max(EXACT_WORKFLOWS * each.in_scope / total, least)) for each in counts)
    return {
        (each.name, each.is_recent): rows / each.in_scope for each, rows in wanted if rows < each.in_scope
    }


def _names(inspector: Inspector) -> _Names:
    """Count each name's workflows, and scale the size of a sample of them to that count."""
    db, now = inspector.db, inspector.now()
    since, scoped = now - GROWTH_DAYS * DAY, in_scope(db.schema, inspector.scope)
    portion = storage.workflows_to_scan(db)
    counts = storage.count_names(db, portion, scoped, since, MOST_NAME_COUNTS)
    weighed = storage.sample_names(db, portion, scoped, since, _shares(counts))
    samples = db.each(
        lambda recent: storage.usage_by_name(db, [each for each in weighed if weighed[each] == recent]),
        (False, True),
    )
    totals: dict[str, StorageUsage] = defaultdict(StorageUsage)
    new: dict[str, StorageUsage] = defaultdict(StorageUsage)
    for count in (each for each in counts if each.in_scope):
        usage = (
            samples[count.is_recent]
            .get(count.name, StorageUsage())
            .scaled_to(count.in_scope * portion.weight)
        )
        totals[count.name].add(usage)
        if count.is_recent:
            new[count.name] = usage
    days = min(max((now - _oldest(counts, now)) / DAY, 1), GROWTH_DAYS)
    names = [NameUsage(name, usage, round(new[name].bytes / days)) for name, usage in totals.items()]
    names.sort(key=lambda each: (-each.usage.bytes, each.name))
    per_day = round(sum(usage.workflows for usage in new.values()) / days)
    return _Names(names, per_day, len(weighed), counts, portion.weight)


def _oldest(counts: list[NameCount], now: int) -> int:
    return min((each.oldest_in_scope for each in counts if each.oldest_in_scope is not None), default=now)


def _notes_on_names(names: _Names, now: int) -> Iterator[Note]:
    if names.portion_weight != 1:
        yield sampled("names are estimated from a part of the table, and may miss a rare one")
    elif names.is_sampled:
        yield sampled(
            f"the names' counts are exact; their sizes are estimated from {names.weighed:,} workflows"
        )
    if len(names.counts) == MOST_NAME_COUNTS:
        yield capped(f"only the {len(names.usages):,} most common names")
    if names.usages and _oldest(names.counts, now) > now - DAY:
        yield capped("there is under a day of history, so the growth is only what was added so far")


def _answer(inspector: Inspector) -> Answer[Storage]:
    db = inspector.db
    # The schema may be one that the application's own tables share.
    ours = [shape.name for shape in storage.workflow_tables(db)]
    listed = list(dict.fromkeys([*ours, *db.schema.tables]))
    with inspector.progress("measuring"):
        tables, names = db.together(lambda: _tables(db, listed[:MOST_TABLES]), lambda: _names(inspector))
    if len(names.counts) < MOST_NAME_COUNTS:  # a better count than the server's, and the names add up to it
        rows = round(sum(each.total for each in names.counts) * names.portion_weight)
        tables = [replace(each, rows=rows) if each.name == "workflow_status" else each for each in tables]
    size, free = (
        (sum(t.bytes for t in tables), None) if db.dialect.is_postgres else storage.read_file_size(db)
    )
    found = Storage(
        tuple(tables),
        tuple(names.usages),
        names.is_sampled,
        size,
        free,
        names.per_day,
        not db.schema.row_security,
    )
    notes = list(_notes_on_names(names, db.now()))
    if found.orphans_sampled:
        notes.append(
            sampled(f"rows and orphans are estimated in tables of over {storage.COUNTED_ROWS:,} rows")
        )
    if len(listed) > MOST_TABLES:
        notes.append(capped(f"only {MOST_TABLES} of the schema's {len(listed):,} tables"))
    if not db.dialect.is_postgres:
        notes.append(capped("the sizes of the tables leave out their indexes", footnote=True))
    if inspector.scope.apps:
        notes.append(capped("the scope narrows the workflows and growth, but not the tables", footnote=True))
    return Answer([found], notes)


STORAGE = Read(
    ("storage",),
    "say what takes the space, by table and by workflow name",
    _answer,
    SingleOutput(storage_lines, storage_json),
)
