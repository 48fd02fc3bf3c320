"""Writing a workflow to a file."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dbos_tui.config.output import write_atomically
from dbos_tui.db.queries.workflows.by_id import no_such_workflow
from dbos_tui.db.queries.workflows.export import family_of, other_tables_with, read_object_state, read_rows
from dbos_tui.export.file import export_chunks
from dbos_tui.model import status
from dbos_tui.model.errors import Refused, UsageError
from dbos_tui.model.export import Export
from dbos_tui.model.objects import objects_in
from dbos_tui.model.target import SqliteTarget
from dbos_tui.model.times import moment
from dbos_tui.model.words import count_of, listed
from dbos_tui.reads.declaration import WORKFLOW_ID, Answer, Read, ReadParam, SingleOutput
from dbos_tui.reads.inspector import Inspector
from dbos_tui.text.safe import safe


@dataclass(frozen=True)
class ExportSummary:
    path: Path
    workflow_ids: tuple[str, ...]  # the one asked for comes first
    steps: int
    active: int
    left_out: tuple[str, ...]  # tables of a newer SDK that have rows of these workflows
    without_children: bool
    objects: int  # those with state in the file

    @property
    def summary(self) -> str:
        what = f"{count_of(len(self.workflow_ids), 'workflow')} and {count_of(self.steps, 'step')}"
        what += f", with the state of {count_of(self.objects, 'durable object')}," * bool(self.objects)
        active = f" ({self.active:,} still active)" if self.active else ""
        gap = f" Left out, as unknown to this release: {listed(self.left_out)}." if self.left_out else ""
        hint = " Its children are not in it: --children adds them." * self.without_children
        return f"Wrote {what} to {self.path}{active}.{gap}{hint}"


def export_workflow(
    inspector: Inspector, workflow_id: str, path: Path, *, children: bool, overwrite: bool
) -> ExportSummary:
    """Write a workflow's rows, and its descendants' if `children`, to a file atomically."""
    db, target = inspector.db, inspector.target
    with suppress(OSError, ValueError):  # writing names what is wrong with the path
        if isinstance(target, SqliteTarget) and path.samefile(target.path):
            raise Refused(f"{path} is the database itself")
    tables = read_rows(db, family_of(db, workflow_id) if children else [workflow_id])
    workflows = tables.get("workflow_status", [])
    workflows.sort(key=lambda row: row["workflow_uuid"] != workflow_id)
    if not workflows or workflows[0]["workflow_uuid"] != workflow_id:
        raise no_such_workflow(db, workflow_id)
    ids = tuple(row["workflow_uuid"] for row in workflows)
    left_out = other_tables_with(db, ids)
    exported_at = moment(db.now()).isoformat(timespec="seconds").replace("+00:00", "Z")
    export = Export(workflow_id, exported_at, tables, object_state=read_object_state(db, workflows))
    write_atomically(path, export_chunks(export), overwrite=overwrite)
    return ExportSummary(
        path,
        ids,
        len(tables.get("operation_outputs", ())),
        sum(row["status"] in status.ACTIVE for row in workflows),
        left_out,
        not children and any(row.get("child_workflow_id") for row in tables.get("operation_outputs", ())),
        len(objects_in(export.object_state or ())),
    )


def _answer(
    inspector: Inspector, workflow_id: str, output: str, children: bool = False, force: bool = False
) -> Answer[ExportSummary]:
    if output in ("", "-"):
        raise UsageError("-o takes the name of a file")
    path = Path(os.path.expanduser(output))
    if os.path.isfile(path) and not force:
        raise Refused(f"{path} already exists; --force replaces it")
    return Answer([export_workflow(inspector, workflow_id, path, children=children, overwrite=force)])


def _json(written: ExportSummary) -> dict[str, object]:
    return {
        "file": str(written.path),
        "workflow_ids": written.workflow_ids,
        "steps": written.steps,
        "tables_left_out": written.left_out,
    }


EXPORT = Read(
    ("workflow", "export"),
    "write a workflow's rows to a file",
    _answer,
    SingleOutput(lambda written, _: [safe(written.summary)], _json),
    (
        WORKFLOW_ID,
        ReadParam("children", "include its children and their descendants", bool),
        ReadParam("output", "the file to write", metavar="FILE", required=True, short="o"),
        ReadParam("force", "replace the file if it exists", bool),
    ),
    for_agents=False,
)
