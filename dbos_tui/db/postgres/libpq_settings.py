"""Asks libpq where a connection would go, with the service file and the PG* variables applied."""

import os
from collections.abc import Mapping

from psycopg import pq
from psycopg.conninfo import make_conninfo

from dbos_tui.model.errors import UsageError

# psycopg chooses the server itself from these, and looks in the PG* variables but not in the service file.
_SERVER_KEYS = ("host", "hostaddr", "port", "target_session_attrs", "load_balance_hosts", "connect_timeout")
_KEYS = (*_SERVER_KEYS, "user", "dbname", "service", "sslmode", "sslrootcert")
# libpq checks this value after it has filled in the rest, and before it opens any socket.
_STOP_KEY = "channel_binding"


def effective_settings(options: Mapping[str, str]) -> dict[str, str]:
    """Return the server, login and TLS mode that `psql` would use for these options. Nothing is contacted."""
    given = {key: value for key, value in options.items() if key in _KEYS}
    # With a password, libpq leaves ~/.pgpass unread.
    given |= {"password": "unused", _STOP_KEY: "stop"}
    attempt = pq.PGconn.connect_start(make_conninfo("", **given).encode())
    try:
        reason = attempt.error_message.decode(errors="replace").strip()
        values = {option.keyword.decode(): option.val for option in attempt.info}
    finally:
        attempt.finish()
    if _STOP_KEY not in reason:
        hint = "; PGSERVICEFILE or PGSYSCONFDIR says where services are" if "service" in reason else ""
        raise UsageError(f"The connection settings are not valid: {' '.join(reason.split())}{hint}.")
    return {key: value.decode(errors="replace") for key in _KEYS if (value := values.get(key)) is not None}


def locate_system_certificates() -> None:
    """Tell libpq where the system's certificates are, for sslrootcert=system.

    psycopg's own OpenSSL would look where they were on the machine that built it.
    """
    import ssl

    paths = ssl.get_default_verify_paths()
    for variable, path in (("SSL_CERT_FILE", paths.cafile), ("SSL_CERT_DIR", paths.capath)):
        if path:
            os.environ.setdefault(variable, path)
