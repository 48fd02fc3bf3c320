"""What takes the space."""

from collections import defaultdict

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries import storage
from dbos_tui.db.queries.orphans import OrphanCount, count_orphans, orphan_tables
from dbos_tui.db.queries.scope import in_scope
from dbos_tui.db.queries.storage import Extent
from dbos_tui.model.notes import Note, capped, sampled
from dbos_tui.model.retention import NameUsage, Storage, TableUsage, Usage
from dbos_tui.model.scope import EVERYTHING
from dbos_tui.model.times import DAY
from dbos_tui.present.storage import storage_json, storage_lines
from dbos_tui.reads.declaration import Answer, Read, Single
from dbos_tui.reads.session import Inspector

EXACT_WORKFLOWS = 10_000
GROWTH_DAYS = 7
MOST_TABLES = 100


def _tables(db: Connection, extents: dict[str, Extent]) -> list[TableUsage]:
    orphans = {s.name: count_orphans(db, s, extents[s.name], EVERYTHING) for s in orphan_tables(db)}
    relations = storage.read_relations(db) if db.dialect.is_postgres else {}
    tables = []
    for name, extent in extents.items():
        if name in relations:
            rows, size, dead = extent.rows, relations[name]["bytes"], relations[name]["dead"]
        else:
            wanted = extent.rows if extent.exact else EXACT_WORKFLOWS
            (rows, size), dead = storage.read_contents(db, extent, wanted), None
        gone = orphans.get(name, OrphanCount(0, 0))
        tables.append(TableUsage(name, rows, size, dead, gone.rows, gone.bytes, not extent.exact))
    return sorted(tables, key=lambda table: (-table.bytes, table.name))


def _chosen(inspector: Inspector, extent: Extent) -> tuple[dict[str, int], float]:
    """When each workflow to weigh was created, and how many it stands for."""
    db = inspector.db
    scoped = in_scope(db.schema, inspector.scope)
    if extent.exact:
        whole = storage.portion_of(db, extent, "ws", extent.rows)
        if len(created := storage.read_created(db, whole, scoped, EXACT_WORKFLOWS + 1)) <= EXACT_WORKFLOWS:
            return created, 1
    portion = storage.portion_of(db, extent, "ws", EXACT_WORKFLOWS)
    return storage.read_created(db, portion, scoped, 5 * EXACT_WORKFLOWS), portion.weight


def _names(db: Connection, created: dict[str, int], weight: float) -> tuple[list[NameUsage], int]:
    """And the workflows a day."""
    now = db.now()
    since = now - GROWTH_DAYS * DAY
    days = min(max((now - min(created.values(), default=now)) / DAY, 1), GROWTH_DAYS)
    new = storage.usage_by_name(db, [each for each, time in created.items() if time >= since], weight)
    old = storage.usage_by_name(db, [each for each, time in created.items() if time < since], weight)
    totals: dict[str, Usage] = defaultdict(Usage)
    for name, usage in (*new.items(), *old.items()):
        totals[name].add(usage)
    names = [NameUsage(n, usage, round(new.get(n, Usage()).bytes / days)) for n, usage in totals.items()]
    names.sort(key=lambda each: (-each.usage.bytes, each.name))
    return names, round(sum(usage.workflows for usage in new.values()) / days)


def _answer(inspector: Inspector) -> Answer[Storage]:
    db = inspector.db
    # The schema may be one that the application's own tables share.
    ours = [shape.name for shape in storage.workflow_tables(db)]
    listed = list(dict.fromkeys([*ours, *db.schema.tables]))
    with inspector.progress("measuring"):
        extents = {name: storage.extent_of(db, name) for name in listed[:MOST_TABLES]}
        tables = _tables(db, extents)
        created, weight = _chosen(inspector, extents["workflow_status"])
        names, per_day = _names(db, created, weight)
    size, free = (
        (sum(t.bytes for t in tables), None) if db.dialect.is_postgres else storage.read_file_size(db)
    )
    found = Storage(tuple(tables), tuple(names), weight != 1, size, free, per_day)
    notes: list[Note] = []
    if found.sampled:
        notes.append(sampled(f"names are estimated from {len(created):,} workflows, and may miss a rare one"))
    if created and min(created.values()) > db.now() - DAY:
        notes.append(capped("there is under a day of history, so the growth is only what was added so far"))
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
    Single(storage_lines, storage_json),
)
