"""Queues with their depths and rates, counted within the scope."""

from collections import defaultdict
from collections.abc import Sequence

from dbos_tui.db.queries.queues.listing import read_queues
from dbos_tui.db.queries.queues.throughput import read_flows
from dbos_tui.db.queries.queues.usage import HOLDER_ROWS, STARTED_ROWS, read_queue_use
from dbos_tui.db.sql import Row
from dbos_tui.diagnosis.significance import percentile
from dbos_tui.model.errors import NotFound
from dbos_tui.model.notes import Note, capped, unavailable
from dbos_tui.model.queue_health import Partition, QueueOutlook, QueueUse, QueueWaitTimes, SlotHolders
from dbos_tui.model.times import HOUR
from dbos_tui.model.words import did_you_mean
from dbos_tui.present.queues import QUEUE_COLUMNS, queue_detail_json, queue_detail_lines, queue_json
from dbos_tui.reads.declaration import Answer, Read, ReadParam, SingleOutput, TableOutput
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.queues.lost_pauses import read_lost_pauses

MOST_HOLDER_GROUPS = 8


def _list(inspector: Inspector) -> Answer[QueueOutlook]:
    db, scope = inspector.db, inspector.scope
    notes: list[Note] = []
    found, flows, lost = db.together(
        lambda: read_queues(db, scope),
        lambda: read_flows(db, scope),
        lambda: {each.queue: each for each in read_lost_pauses(inspector, notes)},
    )
    rows = [
        QueueOutlook(
            queue,
            flow.rates(has_backlog=queue.enqueued > 0) if (flow := flows.of(queue.name)) else None,
            lost.get(queue.name),
        )
        for queue in found
    ]
    if lacking := inspector.db.schema.lacks("queues"):
        notes.append(unavailable(f"{lacking}, so queues are known only from workflow rows"))
    if any(row.rates is None for row in rows):
        notes.append(capped("? rates could not be measured from the newest workflows", footnote=True))
    return Answer(rows, notes, "there are no queues")


def queue_use(inspector: Inspector, name: str) -> Answer[QueueUse]:
    """Read a queue's recent waiting times, its busiest partitions and the workflows that hold its slots."""
    found = read_queue_use(inspector.db, inspector.scope, name)
    holders = _holders(found["holders"])
    use = QueueUse(
        _waits(found["starts"], inspector.now()),
        tuple(
            Partition(row["partition_key"], row["enqueued"], row["pending"]) for row in found["partitions"]
        ),
        found["partitions"][0]["partitions"] if found["partitions"] else 0,
        tuple(holders[:MOST_HOLDER_GROUPS]),
        sum(each.count for each in holders[MOST_HOLDER_GROUPS:]),
    )
    notes: list[Note] = []
    if len(found["holders"]) >= HOLDER_ROWS:
        notes.append(capped(f"only {HOLDER_ROWS:,} of the workflows that hold its slots were read"))
    return Answer([use], notes)


def _waits(starts: Sequence[Row], now: int) -> QueueWaitTimes | None:
    waits = sorted(max(int(row["wait"]), 0) for row in starts if row["wait"] is not None)
    since = int(starts[-1]["place"]) if len(starts) >= STARTED_ROWS else now - HOUR
    return (
        QueueWaitTimes(len(waits), percentile(waits, 50) or 0, percentile(waits, 95) or 0, since)
        if waits
        else None
    )


def _holders(rows: Sequence[Row]) -> list[SlotHolders]:
    alike = defaultdict(list)
    for row in rows:
        alike[row["name"], row["version"], row["executor"]].append((int(row["since"]), row["id"]))
    groups = (SlotHolders(*kind, len(held), min(held)[1], min(held)[0]) for kind, held in alike.items())
    return sorted(groups, key=lambda each: (-each.count, each.oldest_since))


def _get(inspector: Inspector, name: str) -> Answer[tuple[QueueOutlook, QueueUse]]:
    listing, use = inspector.db.together(lambda: _list(inspector), lambda: queue_use(inspector, name))
    known = {row.name: row for row in listing.rows}
    if name not in known:
        raise NotFound(f"no queue in scope is named '{name}'{did_you_mean(name, known, 0.6)}")
    return Answer([(known[name], use.only)], [*(n for n in listing.notes if not n.footnote), *use.notes])


QUEUES = Read(
    ("queue", "list"),
    "list queues with their limits, depths and rates",
    _list,
    TableOutput(QUEUE_COLUMNS, queue_json),
    lists=True,
)
QUEUE = Read(
    ("queue", "get"),
    "show a queue's waiting time, busiest partitions and who holds its slots",
    _get,
    SingleOutput(queue_detail_lines, queue_detail_json),
    (ReadParam("name", "the queue's name", metavar="QUEUE", positional=True, required=True),),
)
