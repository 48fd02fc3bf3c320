"""The timeline's buckets against counts made here, and its events."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from dbos_tui.db.queries.timeline import CountBudget
from dbos_tui.model.filters import parse_filter
from dbos_tui.model.times import HOUR, MINUTE, iso
from dbos_tui.present.workflows.time_scale import TimeScale
from dbos_tui.reads.timeline import counts
from dbos_tui.reads.timeline.model import Subject
from dbos_tui.reads.timeline.present import filter_behind
from dbos_tui.reads.timeline.read import timeline
from dbos_tui.reads.timeline.watch import TimelineWatch, Window
from tests.support.reading import add_workflows, found, inspect

NOW = 1_700_000_012_345
GAVE_UP = "MAX_RECOVERY_ATTEMPTS_EXCEEDED"
ENDINGS = {"SUCCESS": "succeeded", "ERROR": "failed", GAVE_UP: "failed", "CANCELLED": "cancelled"}
NAMES = ("started", "succeeded", "failed", "cancelled")


def random_history(database, count=1_500):
    """Add workflows from before the period and in it, some with no completed_at, and return them."""
    chance, rows = random.Random(7), []
    for number in range(count):
        status = chance.choice(["SUCCESS"] * 12 + [*ENDINGS, "PENDING"])
        created = NOW - chance.randrange(3 * HOUR)
        ended = min(created + chance.choice([0, 900, 50 * MINUTE]), NOW)
        records_end = status in ENDINGS and status != GAVE_UP and chance.random() < 0.9
        rows.append(
            {"workflow_uuid": f"w{number}", "name": chance.choice("ab"), "status": status}
            | {"created_at": created, "updated_at": ended, "completed_at": ended if records_end else None}
        )
    add_workflows(database, rows)
    return rows


def expected(rows, bucket):
    counted = Counter("started" for row in rows if bucket.start <= row["created_at"] < bucket.end)
    counted.update(
        ENDINGS.get(row["status"]) for row in rows if bucket.start <= row["updated_at"] < bucket.end
    )
    return [counted[name] for name in NAMES]


def test_buckets_equal_independent_counts_vacuumed_or_not(empty_db, dialect):
    rows = random_history(empty_db)
    with inspect(empty_db, clock=lambda: NOW) as inspector:
        for unvacuumed in {False, dialect == "postgres"}:
            inspector.db._schema = replace(inspector.db.schema, unvacuumed=unvacuumed)
            for text, own in ("", rows), ("name:a", [row for row in rows if row["name"] == "a"]):
                result = timeline(inspector, parse_filter(text)).only
                assert (result.until - result.since, result.is_sampled) == (2 * HOUR, False)
                for bucket in result.buckets:
                    assert [getattr(bucket, name) for name in NAMES] == expected(own, bucket)
        for bucket in result.buckets[::10]:
            listed = [len(found(inspector, filter_behind(result, bucket, name))) for name in NAMES]
            assert listed == expected(own, bucket)


def test_a_sample_is_marked_and_still_counts_each_start_and_failure(empty_db, monkeypatch):
    rows = random_history(empty_db)
    monkeypatch.setattr(counts, "COUNTED", CountBudget(whole=400, per_slice=2))
    with inspect(empty_db, clock=lambda: NOW) as inspector:
        answer = timeline(inspector, parse_filter("since:4h"))
    assert answer.only.is_sampled and any(note.kind == "sampled" for note in answer.notes)
    for bucket in answer.only.buckets:
        started, _, failed, cancelled = expected(rows, bucket)
        assert (round(bucket.started), bucket.failed, bucket.cancelled) == (started, failed, cancelled)
    succeeded = sum(row["status"] == "SUCCESS" for row in rows)
    assert sum(each.succeeded for each in answer.only.buckets) == pytest.approx(succeeded, rel=0.1)


def test_a_watch_fits_the_data_and_follows_new_work(empty_db):
    def add(times):
        add_workflows(empty_db, [{"workflow_uuid": f"w{t}", "created_at": t, "updated_at": t} for t in times])

    add(range(NOW - 10 * MINUTE, NOW, 500))
    clock, watch = [NOW], TimelineWatch(Subject(), Window())
    with inspect(empty_db, clock=lambda: clock[0]) as inspector:
        assert NOW - watch.read(inspector).since < 11 * MINUTE
        add(range(NOW, NOW + 20_000, 1_000))
        clock[0] += 20_000
        assert sum(each.succeeded for each in watch.read(inspector).buckets) == 1_220


def test_a_silence_and_missed_ticks_are_events(empty_db):
    start = NOW // MINUTE * MINUTE - HOUR
    times = [start + at * MINUTE for at in range(61) if not 20 <= at < 45]
    ids = (f"sched-tick-{iso(time)[:19]}+00:00" for time in times)
    rows = zip(ids, times, strict=True)
    add_workflows(empty_db, [{"workflow_uuid": it, "created_at": t, "updated_at": t} for it, t in rows])
    empty_db.execute(
        "INSERT INTO workflow_schedules (schedule_id, schedule_name, workflow_name, schedule, context)"
        " VALUES ('1', 'tick', 'job', '* * * * *', '')"
    )
    with inspect(empty_db, clock=lambda: NOW) as inspector:
        events = timeline(inspector).only.events
    assert [(each.time, each.kind, each.text) for each in events] == [
        (start + 19 * MINUTE, "silence", "no workflow ended for 26m"),
        (start + 20 * MINUTE, "missed-ticks", "schedule tick missed 25 ticks, in a gap of 26m"),
    ]


def test_a_real_history_has_a_deploy_failures_and_a_repair(seeded_db, cli):
    events = cli("--db", seeded_db.url, "timeline", "since:3650d", "--json").json["events"]
    assert {each["kind"] for each in events} >= {"deploy", "failures-began", "repair"}
    (repair,) = (each for each in events if each["kind"] == "repair")
    assert repair["text"] == "1 checkout retried: 1 succeeded"
    with inspect(seeded_db) as inspector:
        assert found(inspector, repair["filter"]) == ["order-2-fork"]
        assert [each for each in events if not found(inspector, each["filter"])] == []


@pytest.mark.quick
def test_a_trace_shortens_a_long_wait_and_keeps_the_work():
    scale = TimeScale.around([(0, 100), (HOUR, HOUR + 100)], 0, HOUR + 100)
    assert [scale.position(time) for time in (100, HOUR, HOUR + 100)] == pytest.approx([100, 130, 230])
    assert scale.time(scale.position(MINUTE)) == pytest.approx(MINUTE)


def test_an_error_is_masked_in_text_and_json(empty_db, cli):
    error = '{"name": "Refused", "message": "no login to postgresql://app:hunter2secret@db/x"}'
    row = {"workflow_uuid": "w", "status": "ERROR", "error": error, "created_at": NOW, "updated_at": NOW}
    add_workflows(empty_db, [row | {"serialization": "portable_json"}])
    for flags in ((), ("--json",)):
        out = cli("--db", empty_db.url, "timeline", f"until:{iso(NOW + MINUTE)}", *flags).out
        assert "no login to" in out and "hunter2secret" not in out
