"""Generated families, beside a plain search of the whole graph. Small pages put most across several."""

import random
from collections import Counter

import pytest

from tests.actions.pruning.rows import now, rows_by_workflow
from tests.support import PYTHON
from tests.support.operator import Operator
from tests.support.reading import add_workflows

SIZE = 120
KINDS = ("alone", "alone", "alone", "child", "fork", "child of an old SDK", "reader")
CAUSES = {
    "unfinished": {"status": "PENDING"},
    "waiting": {"status": "ENQUEUED"},
    "another name": {"name": "other"},
    "ended lately": {"updated_at": now()},
}


def generated(chance, columns):
    """Rows, steps, and the IDs that must stay."""
    rows, steps, links, staying = [], [], [], set()
    names = [f"w{number:03}" for number in chance.sample(range(SIZE), SIZE)]
    for number, name in enumerate(names):
        kind = chance.choice(KINDS) if number else "alone"
        elder = chance.choice(names[:number] or [None])
        row = {"workflow_uuid": name, "status": "SUCCESS", "name": "job", "updated_at": 1}
        row |= {
            "created_at": 1 + number // 3,
            "parent_workflow_id": elder if kind == "child" else None,
            "forked_from": elder if kind == "fork" else None,
        }
        if chance.random() < (0.3 if kind == "reader" else 0.08):
            row |= CAUSES[chance.choice(list(CAUSES))]
            staying.add(name)
        steps.append((name, 0, "work", None))
        if "child" in kind:
            steps.append((elder, number, "job", name))
        if "child" in kind or (kind == "fork" and "forked_from" in columns):
            links.append({name, elder})
        if kind == "reader":  # which holds its target only while it is unfinished
            steps.append((name, number, "DBOS.getResult", elder))
            staying |= {elder} if row["status"] != "SUCCESS" else set()
        rows.append({column: value for column, value in row.items() if column in columns})
    while more := {each for link in links if staying & link for each in link} - staying:
        staying |= more
    return rows, steps, staying


@pytest.mark.parametrize("sdk", [PYTHON, "python-2.0.0"], ids=str)
def test_a_family_is_deleted_whole_or_not_at_all(empty, sdk, dialect):
    database = empty(sdk, dialect)
    add_workflows(database, [{"workflow_uuid": "specimen"}])
    columns = database.workflow("specimen").keys()
    stamp = ("", "") if sdk != PYTHON else (", retention_timestamp", ", 1")
    insert = (
        "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, child_workflow_id{})"
        " VALUES (?, ?, ?, ?{})"
    ).format(*stamp)
    for seed in range(6):
        database.execute("DELETE FROM workflow_status")
        database.execute("DELETE FROM operation_outputs")
        rows, steps, staying = generated(random.Random(seed), columns)
        add_workflows(database, rows)
        database.execute_many(insert, steps)
        assert 0 < len(staying) < SIZE
        done = Operator(database).does("prune --older-than 30d --filter name:job --batch", 2 + 4 * seed)
        going = f"{SIZE - len(staying)} workflows"
        assert going in done["summary"] and going in done["results"][0]["reason"], seed
        left = {each: len(own) - 1 for each, own in rows_by_workflow(database).items()}
        assert left == Counter(step[0] for step in steps if step[0] in staying), seed
