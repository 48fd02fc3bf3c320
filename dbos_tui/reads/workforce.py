"""Each version's and executor's last sign of life and unfinished work, within the scope."""

from dataclasses import replace

from dbos_tui.db.queries.held import held_from_rows, select_held
from dbos_tui.db.queries.recent_activity import recent_activity_from_rows, select_recent_activity
from dbos_tui.diagnosis.workforce import executor_lives, version_lives
from dbos_tui.model.situation import Sign
from dbos_tui.model.workforce import Workforce
from dbos_tui.reads.facts import facts_from_rows, version_statements
from dbos_tui.reads.session import Inspector


def workforce(inspector: Inspector) -> Workforce:
    """One round trip, which reads every unfinished row."""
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
    facts = facts_from_rows(inspector, found)
    facts.recent = replace(recent, signs=(*recent.signs, *starts))
    return Workforce(
        version_lives(facts, held, scope), executor_lives(facts, held, scope), recent.since, capped
    )
