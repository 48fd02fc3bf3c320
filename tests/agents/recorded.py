"""The rows that the agent frameworks wrote, in a database of the newest schema."""

import json
from itertools import groupby

from tests.support.sdks import ROOT

FOLDER = ROOT / "tests" / "fixtures" / "agents"
FRAMEWORKS = ("pydantic", "openai", "adk", "vercel")
OUTAGES = ("dbosify", "llama", "approvals")  # runs that failed, were cancelled or still wait
FLAGS = ("was_forked_from", "rate_limited", "is_debounced")  # numbers on SQLite


def load(database, frameworks=FRAMEWORKS):
    for framework in frameworks:
        lines = map(json.loads, (FOLDER / f"{framework}.jsonl").read_text(encoding="utf-8").splitlines())
        for (table, columns), rows in groupby(lines, lambda line: (line[0], tuple(line[1]))):
            database.execute_many(
                f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})",
                [[bool(value) if key in FLAGS else value for key, value in row.items()] for _, row in rows],
            )
    return database
