"""PgBouncer in transaction mode, in front of a PostgresServer."""

import socket
import subprocess
from contextlib import contextmanager

from tests.support.postgres import free_port
from tests.support.programs import find_program
from tests.support.waiting import wait_for

SETTINGS = """\
[databases]
* = host=127.0.0.1 port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = {users}
pool_mode = transaction
default_pool_size = 1
"""


@contextmanager
def pgbouncer(server):
    """Run PgBouncer, and yield its URL. All clients of a database share one server connection."""
    program, port = find_program("pgbouncer"), free_port()
    assert program, "PgBouncer is not installed. Run `make test`."
    users = server.write("pgbouncer-users.txt", '"postgres" ""\n')
    settings = server.write("pgbouncer.ini", SETTINGS.format(server_port=server.port, port=port, users=users))
    # It stops when its stdin closes, so it goes even if the tests are killed.
    command = ["sh", "-c", '"$0" -q "$1" & read -r _; kill -9 $!; wait', program, settings]
    with subprocess.Popen(command, user=server.user, cwd="/", stdin=subprocess.PIPE):
        wait_for(lambda: _listens(port), "PgBouncer to listen")
        yield f"postgresql://postgres@127.0.0.1:{port}/postgres"


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
