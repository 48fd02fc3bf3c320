"""Finds the read-only profile that protects a database, however that database was named."""

import os
from contextlib import suppress
from itertools import zip_longest

from dbos_tui.config.file import Config, Profile
from dbos_tui.config.profile_urls import with_variables
from dbos_tui.db.urls import parse_target
from dbos_tui.model.errors import UsageError
from dbos_tui.model.target import PostgresTarget, SqliteTarget, Target

_THIS_MACHINE = ("", "localhost", "127.0.0.1", "::1")


def protecting_profile(config: Config, target: Target) -> Profile | None:
    """Return the first read-only profile with the same tables as `target`, under any user or options."""
    for profile in config.profiles.values():
        if not profile.read_only:
            continue
        # A password that is not at hand must not lift the protection.
        url = with_variables(profile.url, lambda name: os.environ.get(name, "unset"))
        with suppress(UsageError):
            if _is_same_database(parse_target(url, profile.schema, config.path.parent), target):
                return profile
    return None


def _is_same_database(one: Target, other: Target) -> bool:
    if isinstance(one, PostgresTarget) and isinstance(other, PostgresTarget):
        same_names = (one.settings.get("dbname"), one.schema) == (other.settings.get("dbname"), other.schema)
        return same_names and not _servers(one).isdisjoint(_servers(other))
    if isinstance(one, SqliteTarget) and isinstance(other, SqliteTarget):
        with suppress(OSError):
            return one.path.samefile(other.path)
    return False


def _servers(target: PostgresTarget) -> set[tuple[str, int]]:
    """Return each host and port that the target may connect to, with one spelling for this machine."""
    hosts, addresses, ports = (
        target.settings.get(key, "").split(",") for key in ("host", "hostaddr", "port")
    )
    servers = set()
    for index, names in enumerate(zip_longest(hosts, addresses)):
        port = ports[min(index, len(ports) - 1)].strip()
        for name in [each.lower().rstrip(".") for each in names if each] or [""]:
            is_local = name in _THIS_MACHINE or name.startswith(("/", "@"))
            servers.add(("localhost" if is_local else name, int(port) if port.isdecimal() else 5432))
    return servers
