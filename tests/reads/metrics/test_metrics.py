"""`metrics`, as promtool and a real Prometheus read it. Everything listens on loopback."""

import json
import re
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import psycopg
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from dbos_tui.api import Database
from dbos_tui.cli import exporter
from dbos_tui.cli.arguments import parse_arguments
from dbos_tui.config.connection import choose_connection
from dbos_tui.config.file import load_config
from dbos_tui.model.times import DAY
from tests.support import PYTHON, PYTHON_RELEASES, wait_for
from tests.support.diagnosis import move_back
from tests.support.hostile import RAW
from tests.support.programs import find_program
from tests.support.proxy import Proxy
from tests.support.roles import url_without

MANUAL = (Path(__file__).parents[3] / "docs" / "monitoring.md").read_text(encoding="utf-8")
RULES = MANUAL.split("```yaml\n")[1].split("```")[0]


def figures(text):
    checked = subprocess.run(
        [find_program("promtool"), "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert checked.returncode == 0, checked.stdout + checked.stderr
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    found = {(each.name, *each.labels.values()): each.value for each in samples}
    assert len(found) == len(samples)
    return found


def printed(cli, database, *options):
    ran = cli("--db", database.url, "metrics", *options)
    assert ran.status == 0, ran.err
    return figures(ran.out)


def test_the_figures_are_those_of_the_other_commands(seeded_db, cli):
    seeded_db.execute(
        "UPDATE workflow_status SET completed_at = ? WHERE workflow_uuid = 'order-2'", [now(seeded_db)]
    )
    found, problems = printed(cli, seeded_db), cli("--db", seeded_db.url, "problems", "--json").json
    assert {key[0] for key in found} == set(re.findall(r"`(dbos_\w+)`", MANUAL))
    assert (found["dbos_queue_enqueued", "payments"], found["dbos_queue_running", "payments"]) == (3, 1)
    assert found["dbos_problems", "failures"] == sum(each["code"] == "failures" for each in problems) > 0
    assert found["dbos_problems", "recovery-loop"] == 0
    active = "SELECT count(*) FROM workflow_status WHERE status IN ('PENDING', 'ENQUEUED', 'DELAYED')"
    assert found["dbos_version_in_flight", "shop", "latest", "v1"] == seeded_db.value(active)
    failed = "SELECT count(*) FROM workflow_status WHERE name = 'checkout' AND status = 'ERROR'"
    recent = seeded_db.value(f"{failed} AND completed_at > ?", [now(seeded_db) - 600_000])
    assert found["dbos_workflow_failures_per_second", "shop", "checkout"] == pytest.approx(recent / 600, 0.05)
    assert {value for key, value in found.items() if key[0] == "dbos_check_complete"} == {1}


def now(database):
    with Database(choose_connection(load_config(), db=database.url)) as opened:
        return opened.now()


def test_a_schedule_is_late_since_the_run_that_has_not_come(seeded, cli):
    database = seeded(PYTHON, "sqlite")
    move_back(database, minutes=10 * 24 * 60)
    database.execute("DELETE FROM workflow_status WHERE workflow_uuid LIKE 'sched-nightly-%'")
    database.execute(
        "UPDATE workflow_status SET workflow_uuid = 'sched-nightly-2020-01-01T03:00:00+00:00'"
        " WHERE workflow_uuid = 'echo-1'"
    )
    found, due = printed(cli, database), 1_577_847_600_000 + DAY
    assert found["dbos_schedule_late_seconds", "shop", "nightly"] == pytest.approx(
        (now(database) - due) / 1000, abs=60
    )
    assert ("dbos_schedule_late_seconds", "shop", "weekly") not in found


def test_labels_are_few_short_and_harmless(hostile, seeded, cli):
    database = hostile("sqlite")
    database.execute_many(
        "INSERT INTO queues (queue_id, name, created_at, updated_at) VALUES (?, ?, 1, 1)",
        [[str(number), f"{'q' * 200}{number}"] for number in range(150)],
    )
    text = cli("--db", database.url, "metrics").out
    found = figures(text)
    assert not RAW.search(text)
    assert max(len(label) for key in found for label in key) <= 100
    assert sum(key[0] == "dbos_queue_enqueued" for key in found) == 100
    assert found["dbos_series_left_out", "queues"] > 50
    assert 3 in (value for key, value in found.items() if key[0] == "dbos_queue_enqueued")
    assert not re.search(
        "order-|GatewayDown|customer", cli("--db", seeded(PYTHON, "sqlite").url, "metrics").out
    )


def test_the_oldest_schema_is_complete_in_what_it_has(seeded, cli):
    found = printed(cli, seeded(PYTHON_RELEASES[0], "postgres"))
    assert found["dbos_queue_enqueued", "payments"] == 3
    assert {value for key, value in found.items() if key[0] == "dbos_check_complete"} == {1}


def test_what_a_role_cannot_read_is_absent_and_said(seeded, cli):
    database = seeded(PYTHON, "postgres")
    ran = cli("--db", url_without(database, "workflow_schedules"), "metrics")
    found = figures(ran.out)
    assert [found["dbos_check_complete", part] for part in ("schedules", "problems", "queues")] == [0, 0, 1]
    assert "dbos_schedule_late_seconds" not in ran.out
    assert "workflow_schedules" in ran.err


def test_scrapes_share_a_reading_and_an_outage_serves_no_old_figures(seeded, postgres_url, monkeypatch):
    database = seeded(PYTHON, "postgres")
    with Proxy(database) as proxy, Database(choose_connection(load_config(), db=proxy.url)) as opened:
        readings = exporter._MetricsCache(opened)
        first, trips = readings.current(), proxy.round_trips
        assert (readings.current(), proxy.round_trips) == (first, trips)
        monkeypatch.setattr(exporter, "CACHE_SECONDS", 0)
        readings = exporter._MetricsCache(opened)
        for allowed, expected in (("false", 0), ("true", 1)):
            with psycopg.connect(postgres_url, autocommit=True) as admin:
                admin.execute(f"ALTER DATABASE {database.name} ALLOW_CONNECTIONS {allowed}")
            proxy.cut()
            up, *others = readings.current()
            assert (up.name, up.samples[0].value, bool(others)) == ("dbos_up", expected, bool(expected))


@pytest.mark.quick
@pytest.mark.parametrize(
    ("typed", "address"),
    [
        ("9464", ("127.0.0.1", 9464)),
        (":80", ("127.0.0.1", 80)),
        ("[::1]:1", ("::1", 1)),
        ("localhost:2", ("localhost", 2)),
    ],
)
def test_it_listens_on_loopback_unless_told_otherwise(typed, address):
    assert parse_arguments(["metrics", "--listen", typed]).listen == address


def test_metrics_refuses_bad_options(seeded, cli, tmp_path):
    metrics = ("--db", seeded(PYTHON, "sqlite").url, "metrics")
    assert [cli(*metrics, "--listen", each).status for each in ("localhost", "99999", "")] == [2, 2, 2]
    assert cli(*metrics, "--json").status == 2
    assert cli("--db", tmp_path / "absent.sqlite", "metrics").status == 3
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = cli(*metrics, "--listen", taken.getsockname()[1])
    assert (ran.status, "already in use" in ran.err) == (1, True)


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_prometheus_scrapes_it_and_the_manuals_rules_fire(seeded, tmp_path):
    database = seeded(PYTHON, "sqlite")
    move_back(database, minutes=30)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        own = f"127.0.0.1:{probe.getsockname()[1]}"

    def query(expression):
        with (
            suppress(OSError),
            build_opener(ProxyHandler({})).open(
                f"http://{own}/api/v1/query?{urlencode({'query': expression})}"
            ) as response,
        ):
            return json.load(response)["data"]["result"]

    command = (sys.executable, "-m", "dbos_tui", "--db", database.url, "metrics", "--listen", 0)
    with running(*command, stderr=subprocess.PIPE) as served:
        target = re.search(r"http://(127\.0\.0\.1:\d+)/metrics", served.stderr.readline())[1]
        (tmp_path / "rules.yml").write_text(RULES)
        job = {"job_name": "dbos", "scrape_interval": "1s", "static_configs": [{"targets": [target]}]}
        (tmp_path / "prometheus.yml").write_text(
            yaml.safe_dump({"rule_files": ["rules.yml"], "scrape_configs": [job]})
        )
        options = (f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data")
        with running(
            find_program("prometheus"), *options, f"--web.listen-address={own}", "--log.level=error"
        ):
            (depth,) = wait_for(lambda: query('dbos_queue_enqueued{queue="payments"}'))
            rules = yaml.safe_load(RULES)["groups"][0]["rules"]
            firing = {rule["alert"]: len(query(rule["expr"])) > 0 for rule in rules}
    assert depth["value"][1] == "3"
    assert firing == {"DbosNotChecked": False, "DbosProblem": True, "DbosQueueBehind": True}
