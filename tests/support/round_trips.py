"""Counts the round trips of reads and commands."""

from contextlib import contextmanager

from tests.support.proxy import Proxy
from tests.support.reading import inspect


@contextmanager
def counting(database):
    """Yield a connected inspector, and the proxy whose `round_trips` counts from now."""
    with Proxy(database) as proxy, inspect(proxy) as inspector:
        inspector.now()
        proxy.round_trips = 0
        yield inspector, proxy


def round_trips(cli, database, *arguments):
    """Return the result of a command, and its round trips with those of connecting."""
    with Proxy(database) as proxy:
        return cli("--db", proxy.url, *arguments), proxy.round_trips
