"""`make rust-fixture`: has the Rust application write its sample afresh, then tries actions under it.

It compiles Rust, so CI uses only the stored sample.
"""

import json
import shutil
import subprocess
from collections import Counter
from contextlib import closing

from tests.support import wait_for
from tests.support.operator import Operator
from tests.support.run import Run
from tests.support.samples import FIXTURES
from tests.support.sdks import ROOT

FOLDER = ROOT / ".cache" / "rust"
PROGRAM = FOLDER / "debug" / "shop"
TABLES = ("workflow_status", "operation_outputs", "workflow_events", "queues", "application_versions")


def build():
    shutil.copytree(ROOT / "tests" / "apps" / "rust", FOLDER, dirs_exist_ok=True)
    subprocess.run(["cargo", "build", "--target-dir", "."], cwd=FOLDER, check=True)


def save(database):
    sample = {
        "written_by": "The crate dbos 0.5.0, running tests/apps/rust. Rows are exactly as stored.",
        "schema": {
            "migration": database.value("SELECT version FROM dbos_migrations"),
            "python_sdk": "2.31.1",
        },
        "tables": {table: database.column(f"SELECT row_to_json(t) FROM {table} t") for table in TABLES},
    }
    text = json.dumps(sample).replace('{"workflow_uuid"', '\n{"workflow_uuid"')
    (FIXTURES / "samples" / "rust.json").write_text(text + "\n", encoding="utf-8")


def act(database):
    """Carry out each action whose rows the application has to read, and check what it makes of them."""
    operator = Operator(database)

    def output_after(command, *words):
        results = operator.does(command, *words)["results"]
        (result,) = (each for each in results if each["target"] == command.split()[2])
        workflow_id = result["new_workflow_id"] or result["target"]
        wait_for(lambda: database.status(workflow_id) in ("SUCCESS", "ERROR"))
        row = database.workflow(workflow_id)
        assert row["status"] == "SUCCESS", (command, row["error"])
        return json.loads(row["output"])

    assert output_after("workflow retry order-1") == 5
    assert output_after("workflow retry insisting-1") == "charge insisting-1"
    assert output_after("workflow retry racing-1") == 5
    assert output_after("workflow retry hedging-1") == "charge hedging-1"
    assert output_after("workflow fork order-3 --step 1 --input", '[{"key": "order-3", "quantity": 3}]') == 15
    assert output_after("workflow fork order-2 --result", 'charge="by hand"') == 10
    assert output_after("workflow start total --input [[4,5]]") == 9
    assert output_after("workflow start checkout --input", '[{"key": "new", "quantity": 4}]') == 20
    answer = {"key": "yes", "quantity": 1}
    assert output_after("workflow send approval-1 --topic answer", json.dumps(answer)) == answer


def main():
    build()
    with closing(Run()) as servers:
        database = servers.databases().blank("postgres")
        effects = subprocess.check_output([PROGRAM, database.url, "outage"], text=True)
        save(database)
        with subprocess.Popen([PROGRAM, database.url, "serve"], stdout=subprocess.PIPE, text=True) as shop:
            try:
                act(database)
            finally:
                shop.kill()
            effects += shop.stdout.read()
    counts = Counter(effects.splitlines())
    assert set(counts.values()) == {1}, counts
    print(f"The sample is renewed. Every action worked, and each of {len(counts)} effects happened once.")


if __name__ == "__main__":
    main()
