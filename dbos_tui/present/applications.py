"""Applications as columns and as JSON."""

from dbos_tui.model.resources import Application
from dbos_tui.model.times import iso
from dbos_tui.model.words import short_version
from dbos_tui.present.json_documents import Document
from dbos_tui.present.tables import count_cell, owner_label
from dbos_tui.text.columns import Column, Tone, Toned
from dbos_tui.text.units import sparkline

APPLICATION_COLUMNS: tuple[Column[Application], ...] = (
    Column("APPLICATION", lambda a, _: owner_label(a.name), least=14),
    Column("SDK", lambda a, _: ", ".join(a.languages) or Toned("unknown", Tone.MUTED), least=10),
    Column(
        "LATEST VERSION",
        lambda a, _: a.latest or "",
        least=14,
        most=32,
        drop_priority=2,
        abbreviate=short_version,
    ),
    Column("IN FLIGHT", lambda a, _: count_cell(a.in_flight, a.in_flight_capped), right=True),
    Column("SUCCEEDED", lambda a, _: count_cell(a.succeeded), right=True),
    Column("FAILED", lambda a, _: count_cell(a.failed, tone=Tone.BAD), right=True),
    Column("ACTIVITY", lambda a, _: Toned(sparkline(a.activity), Tone.BUSY), drop_priority=1),
)


def application_json(application: Application) -> Document:
    return {
        "name": application.name,
        "languages": list(application.languages),
        "versions": [version.name for version in application.versions],
        "latest_version": application.latest,
        "in_flight": application.in_flight,
        "in_flight_capped": application.in_flight_capped,
        "succeeded": application.succeeded,
        "failed": application.failed,
        "counted_since": iso(application.window_since),
    }
