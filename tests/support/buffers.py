"""Measures the buffers that each statement of an Inspector costs Postgres."""

import json
from dataclasses import dataclass

from dbos_tui.db.sql import sql


@dataclass(frozen=True)
class Cost:
    buffers: int
    plan: dict


def record_costs(inspector):
    """Return a list to which a Cost is appended for each statement that `inspector` runs from now on."""
    costs = []
    driver = inspector.db.driver
    run = driver.run

    def run_and_explain(statements):
        explain = "EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) {statement}"
        for (row,) in run([sql(explain, statement=statement) for statement in statements]):
            plan = json.loads(row["QUERY PLAN"])[0]["Plan"]
            costs.append(Cost(plan["Shared Hit Blocks"] + plan["Shared Read Blocks"], plan))
        return run(statements)  # second, since a first reading pays for marking dead rows

    inspector.now()  # reads the catalog, which is not what is being measured
    driver.run = run_and_explain
    return costs
