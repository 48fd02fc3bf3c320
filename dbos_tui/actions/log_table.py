"""The action log, as a table and as JSON."""

from typing import Any

from dbos_tui.model.repairs import REPAIR_ACTIONS
from dbos_tui.model.results import Outcome, Result
from dbos_tui.model.target import DEFAULT_SCHEMA
from dbos_tui.model.times import iso
from dbos_tui.model.words import listed
from dbos_tui.present.json_documents import result_json
from dbos_tui.present.plans import tally
from dbos_tui.reads.action_log import LogEntry
from dbos_tui.text.columns import Column, Tone, Toned

IN_DOUBT = "in doubt"  # what `planned` means in the log: its commit has no line after it


def _result(entry: LogEntry) -> Toned:
    outcomes = {result.outcome for result in entry.results}
    is_good = Outcome.DONE in outcomes and Outcome.PLANNED not in outcomes
    tone = Tone.BAD if Outcome.FAILED in outcomes else Tone.GOOD if is_good else Tone.WARN
    counts = tally(entry.results, planned=IN_DOUBT)
    if entry.action in REPAIR_ACTIONS:  # the log does not know how the work ended
        return Toned(counts.replace(Outcome.DONE, "started"), Tone.PLAIN if tone is Tone.GOOD else tone)
    return Toned(counts, tone)


def _database(entry: LogEntry) -> str:
    return entry.database if entry.schema in (None, DEFAULT_SCHEMA) else f"{entry.database} ({entry.schema})"


LOG_COLUMNS: tuple[Column[LogEntry], ...] = (
    Column("TIME", lambda entry, clock: clock.short(entry.time)),
    Column("USER", lambda entry, _: entry.user, least=6, most=20, drop_priority=1),
    Column("ACTION", lambda entry, _: entry.action),
    Column("TARGETS", lambda entry, _: listed(entry.targets, 1), least=24, most=60, keep_end=True),
    Column("RESULT", lambda entry, _: _result(entry), least=21),
    Column("DATABASE", lambda entry, _: _database(entry), least=16, most=60, drop_priority=2, keep_end=True),
)


def entry_json(entry: LogEntry) -> dict[str, Any]:
    return {
        "time": iso(entry.time),
        "user": entry.user,
        "database": entry.database,
        "schema": entry.schema,
        "action": entry.action,
        "targets": list(entry.targets),
        "logged": dict(entry.logged),
        "results": list(map(_logged_result_json, entry.results)),
    }


def _logged_result_json(result: Result) -> dict[str, Any]:
    """Return a logged result as JSON, without `hazards`: the log does not store that list."""
    return {key: value for key, value in result_json(result).items() if key != "hazards"}
