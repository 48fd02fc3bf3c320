"""Opens an export file in place of a database."""

from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path

from dbos_tui.db.export_driver import ExportDriver, LoadedExport, load_export
from dbos_tui.export.file import read_export
from dbos_tui.model.errors import Refused, Unreachable
from dbos_tui.model.target import ExportTarget


def export_driver(target: ExportTarget) -> ExportDriver:
    return ExportDriver(target, partial(_loaded, target.path, target.modified))


@lru_cache(maxsize=4)
def _loaded(path: Path, modified: int) -> LoadedExport:
    try:
        export = read_export(path)
        # The file gives its time in whole seconds, and no row may seem to come from the future.
        return load_export(export, int(datetime.fromisoformat(export.exported_at).timestamp()) * 1000 + 999)
    except Refused as refusal:
        raise Unreachable(str(refusal)) from None
    except ValueError as error:
        raise Unreachable(f"{path} is damaged: {error}") from None
