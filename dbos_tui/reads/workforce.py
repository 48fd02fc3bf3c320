"""Each version's and executor's last sign of life and unfinished work, within the scope."""

from dataclasses import replace

from dbos_tui.db.queries.held import held_from_rows, select_held
from dbos_tui.db.queries.recent_activity import recent_activity_from_rows, select_recent_activity
from dbos_tui.diagnosis.workforce import executor_lives, standing_for, version_lives
from dbos_tui.model import status
from dbos_tui.model.situation import Sign
from dbos_tui.model.workforce import Workforce
from dbos_tui.reads.facts import facts_from_rows, version_statements, with_work_beside
from dbos_tui.reads.runs import RunLog
from dbos_tui.reads.session import Inspector

SILENT_VERSIONS = 20


def workforce(inspector: Inspector) -> Workforce:
    """It reads every unfinished row, and the steps of those on silent old versions."""
    db, scope, thresholds = inspector.db, inspector.scope, inspector.thresholds
    since = db.now() - max(thresholds.look_back, thresholds.silence)
    found = db.batch(
        **version_statements(db), recent=select_recent_activity(db, since), held=select_held(db, scope)
    )
    held, capped = held_from_rows(found["held"])
    recent = recent_activity_from_rows(found["recent"], since)
    starts = (
        Sign(it.app, it.version, it.executor, None, int(it.last_started)) for it in held if it.last_started
    )
    facts = replace(
        facts_from_rows(inspector, found),
        recent=replace(recent, signs=(*recent.signs, *starts)),
        unfinished=[standing_for(each) for each in held if each.status == status.ENQUEUED],
    )
    started = {(each.app, each.version): standing_for(each) for each in held if each.status == status.PENDING}
    silent = [
        each for each in started.values() if facts.is_on_old_version(each) and not facts.version_seen(each)
    ]
    facts = RunLog(db, scope).with_usual(with_work_beside(db, facts, silent[:SILENT_VERSIONS]))
    return Workforce(
        version_lives(facts, held, scope), executor_lives(facts, held, scope), recent.since, capped
    )
