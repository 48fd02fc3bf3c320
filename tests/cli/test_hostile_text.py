"""Hostile text in every stored field, through every read command."""

import pytest

from tests.support import PYTHON
from tests.support.histories import seeded_statuses
from tests.support.hostile import RAW, hostile_id
from tests.support.proxy import Proxy


def test_x(hostile, dialect, cli):
    database = hostile(dialect)
    for c in ["workflow list", "queue list", "schedule list", "app list", "app versions"]:
        r = cli("--db", database.url, *c.split())
        assert r.status == 0, r.err
        print(r.out[:1500])
    for i in seeded_statuses(PYTHON):
        for v in ("get", "steps"):
            r = cli("--db", database.url, "workflow", v, hostile_id(i))
            assert r.status == 0 and not RAW.search(r.out), r.err
    if dialect == "postgres":
        with Proxy(database, .05) as p:
            print(cli("--db", p.url, "workflow", "get", hostile_id("order-2")).status, p.round_trips)
