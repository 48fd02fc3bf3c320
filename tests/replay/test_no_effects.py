"""A replay does nothing, however careless the application is."""

import os
import sqlite3
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from tests.replay.support import APPS, by_id, line_of, place
from tests.support import PYTHON, LiveApp
from tests.support.proxy import Proxy

OLD = "uses a connection or file that was opened while the code loaded"
STOPPED = {
    "connect": "opens a connection",
    "keep-alive": OLD,
    "psycopg-new": "opens a connection",
    "psycopg-open": OLD,
    "libpq-open": OLD,
    "sqlite-new": "opens a connection",
    "sqlite-open": OLD,
    "write": "writes a file",
    "write-open": OLD,
    "delete": "changes a file",
    "subprocess": "starts a process",
    "multiprocessing": "starts a process",
    "client": "uses a DBOSClient",
    "step-in-thread": "calls the step charge as a plain function",
} | ({"native-connect": "opens a connection or starts a process"} if sys.platform == "linux" else {})


class CountingHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def setup(self):
        self.server.seen.append("connection")
        super().setup()

    def do_GET(self):
        self.server.seen.append(self.path)
        self.send_response(204)
        self.end_headers()

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def world(empty, databases, cli, tmp_path_factory):
    """Everything around the application, after one replay of all its deeds."""
    database, orders = empty(PYTHON, "postgres"), databases.blank("postgres")
    folder = tmp_path_factory.mktemp("careless")
    with LiveApp(PYTHON, database) as app:
        for deed in (*STOPPED, "spin", "exit", "log", "read"):
            app.run("echo", deed, id=deed)
        app.run("checkout", "order-1", id="order-1")
    with closing(sqlite3.connect(folder / "orders.sqlite")) as local:
        local.execute("CREATE TABLE orders (id INTEGER)")
    orders.execute("CREATE TABLE public.orders (id INTEGER)")
    with Proxy(database) as proxy, ThreadingHTTPServer(("127.0.0.1", 0), CountingHandler) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        environment = {"SHOP_FOLDER": str(folder), "SHOP_URL": proxy.url, "SHOP_ORDERS_URL": orders.url}
        with (
            patch.dict(os.environ, environment, SHOP_PORT=str(server.server_port), PYTHONPATH=str(APPS)),
            patch("dbos_tui.replay.process.WORKFLOW_SECONDS", 2),
        ):
            options = ("--code", "careless", "--python", PYTHON.folder, "--json")
            results = by_id(cli("--db", database.url, "replay", "--filter", "id:*", *options).json)
        server.shutdown()
    return SimpleNamespace(results=results, folder=folder, orders=orders, web=server.seen, proxy=proxy)


@pytest.mark.parametrize("deed", STOPPED)
def test_an_effect_in_the_body_is_stopped_and_reported_with_its_line(world, deed):
    result = world.results[deed]
    assert result["replay"] == "unknown"
    assert result["reason"].startswith(f"the body {STOPPED[deed]} outside a step")
    assert place(result) == line_of("careless.py", deed)


def test_nothing_outside_has_changed(world):
    assert world.web == ["connection", "/at-import"]
    assert world.orders.value("SELECT COUNT(*) FROM public.orders") == 0
    with closing(sqlite3.connect(world.folder / "orders.sqlite")) as local:
        assert local.execute("SELECT * FROM orders").fetchall() == []
    assert {path.name for path in world.folder.iterdir()} == {"orders.sqlite", "journal", "log"}
    assert (world.folder / "journal").read_text() == (world.folder / "log").read_text() == ""


def test_the_system_database_of_the_code_is_never_contacted(world):
    assert world.proxy.connections == 0


def test_logging_and_reading_are_no_effects(world):
    assert world.results["log"]["replay"] == world.results["read"]["replay"] == "matches"


def test_a_body_that_hangs_or_exits_costs_only_itself(world):
    assert world.results["spin"]["reason"] == "the body was still running after the time limit of 2 s"
    assert place(world.results["spin"]) == line_of("careless.py", "spin")
    assert world.results["exit"]["reason"] == "the body ended its process, with status 3"


def test_an_unregistered_name_is_unknown(world):
    assert world.results["order-1"]["replay"] == "unknown"
    assert "registers no workflow named checkout" in world.results["order-1"]["reason"]
