"""Export files that were reformatted, edited or damaged."""

import json
import random

import pytest

from dbos_tui.export.file import read_export
from dbos_tui.model.errors import Refused
from dbos_tui.model.export import MOST_BYTES
from dbos_tui.model.results import Outcome
from tests.support import PYTHON
from tests.support.operator import Operator
from tests.support.samples import FIXTURES

VERSION_1 = FIXTURES / "export-v1.json"
TEXT = VERSION_1.read_text()


@pytest.fixture
def file(tmp_path):
    return tmp_path / "export.json"


@pytest.fixture(scope="module")
def operator(empty):
    return Operator(empty(PYTHON, "sqlite"))


def edited(change):
    document = json.loads(TEXT) | {"sha256": None}
    change(document)
    return json.dumps(document)


def edited_step(**values):
    return edited(lambda document: document["tables"]["operation_outputs"][0].update(values))


@pytest.mark.quick
@pytest.mark.parametrize(
    "text",
    ["\ufeff" + TEXT.replace("\n", "\r\n"), json.dumps(json.loads(TEXT), indent=8, sort_keys=True)],
    ids=["windows", "reformatted"],
)
def test_an_export_file_is_read_whatever_its_layout(file, text):
    file.write_bytes(text.encode())
    assert read_export(file) == read_export(VERSION_1)


DAMAGE = {
    "is empty": "",
    "JSON breaks at line": TEXT[:2000],
    "endless nesting": "[" * 100_000,
    "not UTF-8": TEXT.encode("utf-16"),
    "not a file that dbos-tui workflow export wrote": "[]",
    "needs a newer dbos-tui": TEXT.replace('"version": 1', '"version": 2'),
    "checksum": TEXT.replace("gAS", "gAT", 1),
    "'tables' is missing": edited(lambda document: document.pop("tables")),
    "not a table of this format": edited(lambda document: document["tables"].update(queues=[])),
    "that it names is not in it": edited(lambda document: document.update(workflow_id="other")),
    "a row of a workflow that is not in it": edited_step(workflow_uuid="other"),
    "repeated key": edited_step(function_id=2),
    "wrong kind of value in 'function_id'": edited_step(function_id=1.5),
    "wrong kind of value in 'child_workflow_id'": edited_step(child_workflow_id=True),
    "neither text nor base64": edited_step(output={"base64": "*"}),
    "lone surrogate": edited_step(function_name="\ud800"),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_export_file_is_refused_with_the_cause(operator, file, cause):
    content = DAMAGE[cause]
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    assert cause in operator.is_refused("workflow import", file)


def test_the_dialog_objects_to_what_is_no_export_yet_and_suggests_files(operator, file):
    with file.open("wb") as huge:
        huge.truncate(MOST_BYTES + 1)
    typed = {
        "": "name the file",
        "\0": "name the file",
        str(file)[:-2]: "does not exist",
        "x" * 5000: "cannot be read",
    }
    for path, cause in (typed | {str(file.parent): "not a file", str(file): "larger than the limit"}).items():
        assert cause in operator.plans("workflow import", path)[0].objection
    assert operator.plans("workflow import", str(file)[:-2])[0].suggestions["FILE"] == [str(file)]


@pytest.mark.quick
def test_changed_bytes_are_refused_or_leave_the_rows_as_they_were(file):
    generator, whole = random.Random(1), read_export(VERSION_1)
    for _ in range(300):
        content = bytearray(TEXT.encode())
        at = generator.randrange(len(content))
        content[at : at + generator.choice([0, 1, 1, 50])] = generator.randbytes(generator.randrange(2))
        file.write_bytes(content)
        try:
            assert read_export(file).tables == whole.tables
        except Refused as refusal:
            assert str(file) in str(refusal)


def test_any_edit_is_imported_whole_or_not_at_all(empty_db, file):
    generator, operator, outcomes = random.Random(2), Operator(empty_db), set()
    values = [
        None,
        True,
        -1,
        2**40,
        2**70,
        0.5,
        "",
        "text",
        "\0",
        "\udc80",
        [],
        ["a"],
        [1],
        {},
        {"base64": "AA=="},
    ]

    def change(document):
        rows = generator.choice(list(document["tables"].values()))
        column, value = generator.choice(list(rows[0])), generator.choice(values)
        for row in rows:
            row.pop(column) if value is None and len(rows) % 2 else row.update({column: value})

    for number in range(40):
        file.write_text(edited(change).replace("parent-2", f"edit{number}"))
        plan, apply = operator.plans("workflow import", str(file))
        found = {"refused"} if plan.objection else {result.outcome for result in apply()}
        like = [f"edit{number}"]
        assert (
            empty_db.value("SELECT count(*) FROM workflow_status WHERE workflow_uuid = ?", like) == 1
        ) == (found == {Outcome.DONE})
        outcomes |= found
    assert outcomes >= {"refused", Outcome.DONE}
