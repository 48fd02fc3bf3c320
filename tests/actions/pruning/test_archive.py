"""The files that `prune --export-to` writes: outside its transactions, whole, and free to overlap."""

import json

import pytest

from dbos_tui.actions.pruning import export_files, run
from tests.actions.pruning.rows import age, ids, rows_by_workflow
from tests.support import PYTHON
from tests.support.operator import Operator, contents
from tests.support.reading import sessions

PRUNE = "prune --older-than 30d --export-to"


def saved_ids(folder):
    tables = (json.loads(file.read_text())["tables"] for file in folder.iterdir())
    return sorted(row["workflow_uuid"] for each in tables for row in each["workflow_status"])


def test_no_transaction_is_open_while_a_file_is_written(seeded, tmp_path, monkeypatch):
    database, write, holding = age(seeded(PYTHON, "postgres")), export_files.write_atomically, []

    def watched(*given, **options):
        holding.extend(sessions(database, "state = 'idle in transaction' AND backend_xid IS NOT NULL"))
        write(*given, **options)

    monkeypatch.setattr(export_files, "write_atomically", watched)
    before = ids(database)
    Operator(database).does(PRUNE, tmp_path / "archive")
    assert saved_ids(tmp_path / "archive") == sorted(before - ids(database)) != [] and not holding


@pytest.mark.parametrize(
    "write",
    [
        "UPDATE workflow_status SET updated_at = updated_at + 1 WHERE workflow_uuid = 'order-1'",
        "INSERT INTO workflow_events (workflow_uuid, key, value) VALUES ('order-1', 'late', '1')",
    ],
)
def test_a_workflow_that_changes_after_it_was_saved_is_not_deleted_from_that_file(seeded_db, tmp_path, write):
    database, folder = age(seeded_db), tmp_path / "archive"
    before, written = ids(database), []
    _, apply = Operator(database).plans("prune", older_than="30d", export_to=str(folder))

    def meddle():
        if folder.exists() and not written:
            written.append(database.execute(write))

    apply(should_stop=meddle)
    assert saved_ids(folder) == sorted(before - ids(database)) and "order-3" not in ids(database)
    assert "order-1" in ids(database) or any('"late"' in file.read_text() for file in folder.iterdir())


def test_a_family_too_large_for_a_file_stays_and_the_rest_goes(seeded, tmp_path, monkeypatch):
    database = age(seeded(PYTHON, "sqlite"))
    database.execute(
        "UPDATE workflow_input SET inputs = ? WHERE workflow_uuid = 'parent-1.1'", ["x" * 90_000]
    )
    monkeypatch.setattr(run, "BYTES_PER_FILE", 50_000)
    monkeypatch.setattr(run, "LARGEST_SAVED_FAMILY", 80_000)
    (result,) = Operator(database).does(PRUNE, tmp_path / "archive")["results"]
    assert "3 in a family too large" in result["reason"]
    assert "parent-1" in ids(database) and "order-1" not in ids(database)


def test_the_archive_of_a_run_that_was_cut_short_and_repeated_imports_whole(seeded_db, tmp_path):
    database, folder = age(seeded_db), tmp_path / "archive"
    operator, noise = Operator(database), ("retention_timestamp", "owner_xid", "creator_xid")
    before, workflows = contents(database, noise), rows_by_workflow(database)
    for _ in range(2):  # each stops between writing a file and deleting its workflows
        files = len(list(folder.glob("*")))
        _, apply = operator.plans("prune", older_than="30d", export_to=str(folder), batch=4)
        apply(should_stop=lambda files=files: len(list(folder.glob("*"))) > files)
    assert ids(database) == workflows.keys()
    operator.does(PRUNE, folder)
    assert len(saved_ids(folder)) > len(set(saved_ids(folder)))
    for number, file in enumerate(sorted(folder.iterdir(), key=lambda each: each.stat().st_size)):
        operator.does("workflow import", file.rename(tmp_path / f"{number}.json"))
    assert contents(database, noise) == before
