"""A private Postgres server, started from the system's binaries."""

import functools
import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

INSTALL_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
)
SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "fsync": "off",
    "synchronous_commit": "off",
    "full_page_writes": "off",
    "max_connections": 300,
    "shared_preload_libraries": "pg_stat_statements",
    "timezone": "UTC",
}


@functools.cache
def find_binaries():
    """Return the folder that holds initdb, or None."""
    if chosen := os.environ.get("DBOS_TUI_TEST_PG_BIN"):
        return Path(chosen)
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    found = [path.parent for pattern in INSTALL_FOLDERS for path in Path("/").glob(f"{pattern}/initdb")]
    return max(found, key=lambda path: [int(n) for n in re.findall(r"\d+", str(path))], default=None)


def postgres_program(name):
    folder = find_binaries()
    assert folder, "Postgres is not installed. Run `make test`, or set DBOS_TUI_TEST_PG_BIN."
    return str(folder / name)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class PostgresServer:
    """`with PostgresServer() as server:` starts it, and removes it afterwards.

    `settings` join postgresql.conf and `hba` lines go before the ones that trust loopback; both are
    read again at each start. With `standby_of`, it is a streaming hot standby of that running server.
    """

    def __init__(self, settings=None, hba=(), standby_of=None):
        self.settings = dict(settings or {})
        self.hba = list(hba)
        self.standby_of = standby_of
        self.port = free_port()
        # Postgres refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None
        # Not pytest's folder: that is closed to other users, and too long for a socket's path.
        self.folder = self._own(Path(tempfile.mkdtemp(prefix="dbos-tui-pg-", dir="/tmp")))
        self.data = self.folder / "data"
        self.log = self.folder / "server.log"
        # It acts when its stdin closes, so the server goes even if the tests are killed.
        sweep = 'read -r _; "$0" stop --silent -D "$1/data" -m immediate; rm -rf "$1"'
        self._sweeper = subprocess.Popen(
            ["sh", "-c", sweep, postgres_program("pg_ctl"), self.folder],
            user=self.user,
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def url(self):
        return f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    @property
    def running(self):
        return (self.data / "postmaster.pid").exists()

    def write(self, name, text):
        """Write a file that only the server's user can read, such as a TLS key, and return its path."""
        path = self.folder / name
        path.write_text(text)
        path.chmod(0o600)
        return self._own(path)

    def run(self, program, *arguments):
        """Run one of Postgres's programs as the server's user."""
        done = subprocess.run(
            [postgres_program(program), *map(str, arguments)],
            user=self.user,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{program} failed: {done.stderr}{self._log_tail()}"
        return done.stdout

    def start(self):
        if not self.data.exists():
            self._create()
        settings = {**SETTINGS, "port": self.port, "unix_socket_directories": self.folder, **self.settings}
        self.write("data/postgresql.conf", "".join(f"{key} = '{value}'\n" for key, value in settings.items()))
        trusted = [
            "local all all trust",
            *(f"host {db} all 127.0.0.1/32 trust" for db in ("all", "replication")),
        ]
        self.write("data/pg_hba.conf", "\n".join([*self.hba, *trusted, ""]))
        self.run("pg_ctl", "start", "--wait", "-D", self.data, "-l", self.log)
        return self

    def stop(self, mode="fast"):
        if self.running:
            self.run("pg_ctl", "stop", "--wait", "-D", self.data, "-m", mode)

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def remove(self):
        self._sweeper.communicate()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.remove()
            raise

    def __exit__(self, *_):
        self.remove()

    def _create(self):
        if self.standby_of:
            self.run("pg_basebackup", "-d", self.standby_of.url, "-D", self.data, "-R", "-N", "-c", "fast")
        else:
            self.run(
                "initdb", "-D", self.data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N", "--locale=C"
            )

    def _own(self, path):
        if self.user:
            shutil.chown(path, self.user)
        return path

    def _log_tail(self):
        return self.log.read_text(errors="replace")[-2000:] if self.log.exists() else ""
