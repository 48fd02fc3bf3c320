"""A version's unfinished work, as lines and as JSON."""

from collections.abc import Iterator

from dbos_tui.diagnosis.facts import rough_duration
from dbos_tui.model.times import SECOND, iso
from dbos_tui.model.words import count_of, listed_briefly
from dbos_tui.present.json_documents import Document
from dbos_tui.reads.drain.model import DrainResult, UnfinishedGroup, WorkState
from dbos_tui.text.columns import Clock
from dbos_tui.text.safe import clip, safe

MOST_LINES = 20
MOST_IDS = 100

_DOING = {
    WorkState.RUNNING: "started",
    WorkState.QUEUED: "waiting on a queue",
    WorkState.DELAYED: "delayed",
    WorkState.SLEEPING: "sleeping",
    WorkState.WAITING_MESSAGE: "waiting for a message or an event",
    WorkState.WAITING_CHILD: "waiting for a child",
    WorkState.SUSPENDED: "suspended",
}


def _until(remainder: UnfinishedGroup, clock: Clock) -> str:
    if remainder.until is None:
        return ""
    if remainder.until <= clock.now:
        return f", though due since {clock.full(remainder.until)}"
    is_fixed = remainder.doing in (WorkState.SLEEPING, WorkState.DELAYED)
    distance = rough_duration(remainder.until - clock.now)
    return f"{'' if is_fixed else ', at most'} until {clock.full(remainder.until)} (in {distance})"


def drain_lines(drainage: DrainResult, clock: Clock) -> Iterator[str]:
    version = clip(drainage.version, 100)
    if not drainage.in_flight:
        yield f"Version {version} is drained: it has no unfinished work."
        return
    yield f"Version {version} still has {count_of(drainage.in_flight, 'unfinished workflow')}:"
    for each in drainage.remaining[:MOST_LINES]:
        what = f"{len(each.workflow_ids):,} {clip(each.name, 100)}, {_DOING[each.doing]}{_until(each, clock)}"
        yield safe(f"  {what}: {listed_briefly([clip(one, 300) for one in each.workflow_ids])}")
    if others := sum(len(each.workflow_ids) for each in drainage.remaining[MOST_LINES:]):
        yield f"  {others:,} of other kinds"


def drain_json(drainage: DrainResult) -> Document:
    return {
        "version": drainage.version,
        "drained": not drainage.in_flight,
        "in_flight": drainage.in_flight,
        "waited_seconds": round(drainage.waited / SECOND, 1),
        "remaining": [
            {
                "workflow_name": each.name,
                "doing": each.doing,
                "count": len(each.workflow_ids),
                "until": iso(each.until),
                "workflow_ids": list(each.workflow_ids[:MOST_IDS]),
            }
            for each in drainage.remaining
        ],
    }
