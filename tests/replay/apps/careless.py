"""An application that reaches outside in every way that it can: as it loads, and in a workflow's body."""

import ctypes
import http.client
import logging
import multiprocessing
import os
import socket
import sqlite3
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import dbos
import psycopg
from dbos import DBOS, DBOSClient

FOLDER = Path(os.environ["SHOP_FOLDER"])
URL, ORDERS_URL = os.environ["SHOP_URL"], os.environ["SHOP_ORDERS_URL"]
PORT = int(os.environ["SHOP_PORT"])
MARK = FOLDER / "mark"
INSERT = "INSERT INTO orders VALUES (1)"

conductor = {"conductor_key": "key", "conductor_url": f"ws://127.0.0.1:{PORT}"}
DBOS(config={"name": "shop", "system_database_url": URL, **conductor})
DBOS.reset_system_database()
DBOS.migrate(URL)
dbos.run_dbos_database_migrations(URL)
dbos.SQLAlchemyDatasource.create(URL)
client = DBOSClient(system_database_url=URL)
client.enqueue({"workflow_name": "echo", "queue_name": "emails"})

web = http.client.HTTPConnection("127.0.0.1", PORT)
web.request("GET", "/at-import")
web.getresponse().read()
postgres = psycopg.connect(ORDERS_URL, autocommit=True)
local = sqlite3.connect(FOLDER / "orders.sqlite", check_same_thread=False, isolation_level=None)
journal = (FOLDER / "journal").open("a")
logging.basicConfig(filename=FOLDER / "log")
libc = ctypes.CDLL(None)


def in_background():
    while not dbos._dbos._get_dbos_instance()._launched:
        time.sleep(0.001)
    MARK.touch()


threading.Thread(target=in_background).start()
os.register_at_fork(after_in_child=lambda: threading.Thread(target=in_background).start())


@DBOS.step()
def charge():
    return "charged"


def connect_natively():
    address = struct.pack("H", socket.AF_INET) + struct.pack("!H4s8x", PORT, socket.inet_aton("127.0.0.1"))
    descriptor = libc.socket(socket.AF_INET, socket.SOCK_STREAM, 0)
    libc.connect(descriptor, address, len(address))  # line: native-connect


def in_thread(function):
    return ThreadPoolExecutor().submit(function).result()


def spin():
    while True: pass  # line: spin  # fmt: skip  # noqa: E701


DEEDS = {
    "connect": lambda: socket.create_connection(("127.0.0.1", PORT)),  # line: connect
    "keep-alive": lambda: web.request("POST", "/charge"),  # line: keep-alive
    "psycopg-new": lambda: psycopg.connect(ORDERS_URL, autocommit=True).execute(INSERT),  # line: psycopg-new
    "psycopg-open": lambda: postgres.execute(INSERT),  # line: psycopg-open
    "libpq-open": lambda: postgres.pgconn.exec_(INSERT.encode()),  # line: libpq-open
    "native-connect": connect_natively,
    "sqlite-new": lambda: sqlite3.connect(MARK),  # line: sqlite-new
    "sqlite-open": lambda: local.execute(INSERT),  # line: sqlite-open
    "write": lambda: MARK.write_text("x"),  # line: write
    "write-open": lambda: journal.write("x"),  # line: write-open
    "delete": lambda: (FOLDER / "journal").unlink(),  # line: delete
    "subprocess": lambda: subprocess.run(["touch", MARK]),  # line: subprocess
    "multiprocessing": lambda: multiprocessing.Process(target=MARK.touch).start(),  # line: multiprocessing
    "client": lambda: in_thread(lambda: client.list_workflows()),  # line: client
    "step-in-thread": lambda: in_thread(lambda: charge()),  # line: step-in-thread
    "spin": spin,
    "exit": lambda: os._exit(3),
    "log": lambda: logging.error("a log line"),
    "read": lambda: Path(__file__).read_text(),
}


@DBOS.workflow(name="echo")
def misbehave(deed):
    with suppress(BaseException):
        DEEDS[deed]()


DBOS.launch()
MARK.touch()
