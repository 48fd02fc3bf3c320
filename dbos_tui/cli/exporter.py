"""Prints the Prometheus metrics once, or serves them over HTTP."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from queue import SimpleQueue

from prometheus_client import CollectorRegistry, generate_latest, start_http_server
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from dbos_tui.api import Database
from dbos_tui.cli.output import print_raw, say
from dbos_tui.model.errors import InspectorError, Refused
from dbos_tui.model.filters import Filter
from dbos_tui.reads.metrics.present import families
from dbos_tui.reads.metrics.read import gauges, reachable
from dbos_tui.reads.problems.ignored import ignore_filters
from dbos_tui.reads.problems.read import ProblemWatch

CACHE_SECONDS = 15


class _FunctionCollector(Collector):
    def __init__(self, read: Callable[[], Iterable[Metric]]) -> None:
        self._read = read

    def collect(self) -> Iterable[Metric]:
        return self._read()


def _registry(read: Callable[[], Iterable[Metric]]) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_FunctionCollector(read))
    return registry


def print_metrics(database: Database, ignore: Sequence[Filter]) -> None:
    answer = database.read(gauges, ProblemWatch(), ignore)
    print_raw([generate_latest(_registry(lambda: families(answer.rows))).decode()])
    for note in answer.notes:
        say(note.text)


class _MetricsCache:
    """The latest metrics, read from the database at most once in `CACHE_SECONDS`."""

    def __init__(self, database: Database, ignore: Sequence[Filter] = ()) -> None:
        self._database, self._watch, self._ignore = database, ProblemWatch(), ignore
        self._latest: list[Metric] = []
        self._fresh_until = 0.0
        self._reported: list[str] = []

    def current(self) -> list[Metric]:
        if time.monotonic() >= self._fresh_until:
            self._database.expire_schema()
            try:
                answer = self._database.read(gauges, self._watch, self._ignore)
                self._latest, troubles = families(answer.rows), [note.text for note in answer.notes]
            except InspectorError as error:
                self._latest, troubles = families([reachable(False)]), [str(error)]
            self._fresh_until = time.monotonic() + CACHE_SECONDS
            for trouble in troubles:
                if trouble not in self._reported:
                    say(trouble)
            self._reported = troubles
        return self._latest


def serve_metrics(database: Database, host: str, port: int, ignore: Sequence[Filter]) -> None:
    """Serve the metrics over HTTP until interrupted.

    Scrapes arrive on other threads and are handed to this one, which owns the database connection.
    """
    database.read(ignore_filters, ignore)  # a mistake in them should end the command, not each scrape
    database.now()
    requests: SimpleQueue[Future[list[Metric]]] = SimpleQueue()

    def ask() -> list[Metric]:
        answer: Future[list[Metric]] = Future()
        requests.put(answer)
        return answer.result()

    try:
        server, _ = start_http_server(port, host, _registry(ask))
    except (OSError, UnicodeError) as error:
        raise Refused(f"cannot listen on {host}:{port}: {getattr(error, 'strerror', error)}") from None
    try:
        named = f"[{host}]" if ":" in host else host
        say(f"serving http://{named}:{server.server_port}/metrics; Ctrl+C stops")
        readings = _MetricsCache(database, ignore)
        while True:
            requests.get().set_result(readings.current())
    finally:
        server.shutdown()
        server.server_close()
