"""The export files that a prune leaves, one for each transaction."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dbos_tui.config.output import write_atomically
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.workflows.export import read_rows
from dbos_tui.export.file import export_chunks
from dbos_tui.model.errors import Refused, UsageError
from dbos_tui.model.export import Export
from dbos_tui.model.times import moment


def folder_named(text: str) -> Path:
    """Return the absolute path for `--export-to`, which need not exist yet. Raise if it is not writable."""
    folder = Path(os.path.abspath(os.path.expanduser(text)))
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if not os.path.isdir(nearest):
        raise UsageError(f"--export-to takes a folder, and {nearest} is not one")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise UsageError(f"--export-to cannot write in {nearest}")
    return folder


class ArchiveWriter:
    """Writes numbered export files of the workflows that a prune is about to delete."""

    def __init__(self, folder: Path, now: int) -> None:
        self.folder = folder
        self.files = 0
        self._stem = f"pruned-{moment(now):%Y%m%dT%H%M%SZ}-{os.urandom(2).hex()}"

    @property
    def _path(self) -> Path:
        return self.folder / f"{self._stem}-{self.files:06}.json"

    def save(self, db: Connection, ids: Sequence[str]) -> None:
        """Export these workflows to the next file, and return once it is safely on disk."""
        exported_at = moment(db.now()).isoformat(timespec="seconds").replace("+00:00", "Z")
        tables = read_rows(db, ids)
        present = {row["workflow_uuid"] for row in tables.get("workflow_status", ())}
        # If one was deleted meanwhile, the transaction notices and the file is deleted.
        root = next((each for each in ids if each in present), ids[0])
        export = Export(root, exported_at, tables, from_prune=True)
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.files += 1
            write_atomically(self._path, export_chunks(export), overwrite=False)
            if os.name == "posix":  # Windows cannot open a folder
                descriptor = os.open(self.folder, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)
        except OSError as error:
            raise Refused(f"cannot write in {self.folder}: {error.strerror}") from None

    def delete_last_file(self) -> None:
        """Delete the last file, whose workflows were not deleted after all."""
        with suppress(OSError):
            self._path.unlink()
            self.files -= 1
