"""Reads how a workflow that has not begun differs from others, and which schedule keeps starting it."""

from dataclasses import replace

from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.diagnosis.start_conditions import read_start_conditions
from dbos_tui.db.queries.schedules.health import read_active_names
from dbos_tui.diagnosis.facts import Facts
from dbos_tui.diagnosis.rules.never_started import differences, is_late_to_begin
from dbos_tui.reads.diagnosis.finished_runs import RunCache
from dbos_tui.sdk.run_ids import schedule_of

MOST_COMPARED = 200
RUNS_COMPARED_WITH = 20


def with_start_facts(db: Connection, facts: Facts, runs: RunCache) -> Facts:
    """Return the facts with what the never-started rule needs. Call `RunCache.with_usual` first."""
    late = [each for each in facts.unfinished if is_late_to_begin(each, facts)]
    if not late:
        return facts
    compared = late[:MOST_COMPARED]
    kinds = {(each.app, each.name, each.version): each for each in compared}
    began = {
        kind: [run.id for run in runs.successes_like(example)[:RUNS_COMPARED_WITH]]
        for kind, example in kinds.items()
    }
    ids = [each.id for each in compared if began[each.app, each.name, each.version]]
    known = read_start_conditions(db, [*ids, *(each for own in began.values() for each in own)])
    found = {
        each.id: differences(
            known[each.id], {it: known[it] for it in began[each.app, each.name, each.version] if it in known}
        )
        for each in compared
        if each.id in known
    }
    schedules = {name for each in late if (name := each.schedule or schedule_of(each.id))}
    return replace(facts, differences=found, firing_schedules=read_active_names(db, sorted(schedules)))
