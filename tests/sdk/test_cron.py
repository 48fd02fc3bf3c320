"""Expected times come from the SDKs' own matchers: TypeScript 5.3, robfig/cron 3 and cron-utils 9.2."""

import random
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from croniter import croniter

from dbos_tui.model.errors import UsageError
from dbos_tui.sdk.cron.expression import Cron

pytestmark = pytest.mark.quick

HOUR = 3_600_000
PARIS = "Europe/Paris"


def ms(text):
    return int(datetime.fromisoformat(text + "Z").timestamp() * 1000)


START = ms("2026-01-01T00:00")
SPRING = ms("2026-03-29T00:00")  # an hour before Paris skips 02:00-03:00
AUTUMN = ms("2026-10-25T00:00")  # an hour before it repeats them


def first_ticks(cron, start, count):
    return list(islice(cron.ticks(start, start + 100_000 * HOUR), count))


@pytest.mark.parametrize(
    ("expression", "language", "days"),
    [
        ("0 0 13 * 5", "Python", "01-02 01-09 01-13"),
        ("0 0 13 * 5", "TypeScript", "02-13 03-13 11-13"),
        ("0 0 13 * 5", "Rust", "02-13 03-13 11-13"),
        ("0 0 0 13 * 5", "Go", "01-02 01-09 01-13"),
        ("0 0 0 13 * 5", "Java", "02-13 03-13 11-13"),
        ("0 0 0 */2 * 5", "Go", "01-02 01-03 01-05"),
        ("0 0 0 ? * FRI", "Go", "01-02 01-09 01-16"),
        ("0 0 0 * * 1/2", "Java", "01-02 01-04 01-05"),
        ("0 0 0 * * SAT-SUN", "Java", "01-03 01-04 01-10"),
        ("0 0 0 L-2 * *", "Java", "01-29 02-26 03-29"),
        ("0 0 0 31W 5 *", "Java", "05-31"),
        ("0 0 31W 5 *", "TypeScript", "05-29"),
        ("0 0 1W aug *", "TypeScript", "08-03"),
        ("0 0 LW * *", "TypeScript", "01-30 02-27 03-31"),
        ("0 0 * * 5L", "TypeScript", "01-30 02-27 03-27"),
        ("0 0 * * friday#2", "TypeScript", "01-09 02-13 03-13"),
        ("0 0 1 November-Feb *", "TypeScript", "02-01 11-01 12-01"),
        ("@weekly", "Go", "01-04 01-11"),
        ("0 0 0 1 7 * 2026", None, "07-01"),
    ],
)
def test_each_dialect_fires_on_its_own_days(expression, language, days):
    expected = [ms(f"2026-{day}T00:00") for day in days.split()]
    assert first_ticks(Cron(expression, language, "UTC"), START, len(expected)) == expected


@pytest.mark.parametrize(
    ("expression", "language", "start", "hours"),
    [
        ("0 30 2 * * *", "Python", SPRING, [1, 24.5]),
        ("0 30 2 * * *", "TypeScript", SPRING, [24.5]),
        ("0 30 2 * * *", "Go", SPRING, [24.5]),
        ("0 30 2 * * *", "TypeScript", AUTUMN, [0.5, 1.5, 25.5]),
        ("0 30 2 * * *", "Java", AUTUMN, [0.5, 25.5]),
        ("0 30 * * * *", "Java", AUTUMN, [0.5, 1.5, 2.5]),
        ("0 */30 2 * * *", "Java", AUTUMN, [0.5, 1, 1.5, 25]),
    ],
)
def test_ticks_at_a_clock_change_are_exactly_the_sdks(expression, language, start, hours):
    ticks = first_ticks(Cron(expression, language, PARIS), start, len(hours))
    assert [(tick - start) / HOUR for tick in ticks] == hours


def test_both_ends_are_excluded():
    assert list(Cron("@hourly", None, "").ticks(START, START + 2 * HOUR)) == [START + HOUR]
    assert Cron("@hourly", "Python", None).next_after(START - 1) == START


def test_go_intervals_and_zone_prefix():
    cron = Cron("@every 1h30m0.5s", None, None)
    assert cron.next_after(START + 400) == cron.surely_due_by(START) == START + 1.5 * HOUR
    assert Cron("@every 10ms", "Go", None).interval_ms == 1000
    assert Cron("CRON_TZ=Europe/Paris 0 0 9 * * *", "Go", None).next_after(START) == START + 8 * HOUR


@pytest.mark.parametrize("zone", ["europe/paris", "+01:00", "UTC+01:00"])
def test_zones_as_other_sdks_store_them(zone):
    assert Cron("0 0 9 * * *", None, zone).next_after(START) == START + 8 * HOUR


@pytest.mark.parametrize(
    ("expression", "language"),
    [("0 0 0 30 2 *", language) for language in ("Python", "TypeScript", "Go", "Java", None)]
    + [("0 0 0 1 1 * 2020", "Python"), ("0 30 2 25-31 3 0", "TypeScript")],
)
def test_an_expression_that_never_fires(expression, language):
    cron = Cron(expression, language, PARIS)
    assert (cron.next_after(START), cron.surely_due_by(START)) == (None, None)


@pytest.mark.parametrize(
    ("expression", "language", "zone", "cause"),
    [
        ("* * * * *", "Go", None, "6 fields and has 5"),
        ("", None, None, "fields and has 0"),
        ("61 * * * *", "TypeScript", None, "minute"),
        ("61 * * * *", "Python", None, "range"),
        ("*/0 * * * * *", "Java", None, "second"),
        ("0 0 0 L * *", "Go", None, "day of the month"),
        ("@every 5m", "Python", None, "fields"),
        ("@every 5 days", "Go", None, "duration"),
        ("R * * * *", "Python", None, "random"),
        ("1," * 600, None, None, "longer"),
        ("@daily", None, "Mars/Olympus", "time zone"),
        ("@daily", None, "../etc", "time zone"),
        ("@daily", None, "Europe", "time zone"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_input_is_refused_with_its_cause(expression, language, zone, cause):
    with pytest.raises(UsageError, match=cause):
        Cron(expression, language, zone)


@pytest.mark.parametrize(
    ("expression", "language", "zone", "assumed"),
    [
        ("0 9 * * *", "TypeScript", None, True),
        ("0 9 * * *", None, "", True),
        ("0 9 * * *", "TypeScript", PARIS, False),
        ("0 9 * * *", "Python", None, False),
        ("0 9 * * *", "Rust", None, False),
        ("@hourly", "Go", None, True),  # some zones are half an hour off
        ("*/5 * * * *", None, None, False),
        ("* * * * 1", "TypeScript", None, True),
        ("@every 1h", "Go", None, False),
    ],
)
def test_when_the_zone_is_assumed(expression, language, zone, assumed):
    assert Cron(expression, language, zone).zone_is_assumed is assumed


@pytest.mark.parametrize(
    ("expression", "language", "zone", "after", "due"),
    [
        ("* * * * *", None, None, "2026-10-25T01:00", "2026-10-25T01:01"),
        ("0 9 * * *", "Python", PARIS, "2026-01-01T08:00", "2026-01-02T08:00"),
        ("0 9 * * *", "TypeScript", None, "2026-01-01T08:00", "2026-01-02T08:00"),
        ("30 2 * * *", "TypeScript", None, "2026-03-28T01:30", "2026-03-30T02:30"),
        ("0 0 13 * 5", None, "UTC", "2026-01-01T00:00", "2026-02-13T00:00"),
        ("0 0 1 1 *", "Python", PARIS, "2026-07-01T00:00", "2027-01-01T00:00"),  # 2.31 fires at 01:00
        ("0 0 */2 * *", "TypeScript", "UTC", "2026-01-30T00:00", "2026-02-02T00:00"),  # 4.x: even days
        ("0 0 0 * * sat-sun", "Python", None, "2026-01-03T00:00", "2026-01-10T00:00"),  # 2.31: no Sunday
        ("0 0 9 * * *", "Go", PARIS, "2026-03-28T08:00", "2026-03-29T08:00"),  # an hour of slack
        ("0 0 9 * * *", "Java", PARIS, "2026-10-24T07:00", "2026-10-25T09:00"),
        ("0 0 9 * * *", "Java", PARIS, "2026-10-28T08:00", "2026-10-29T08:00"),  # and none days later
        ("* * * * *", "Python", PARIS, "2026-10-25T05:00", "2026-10-25T05:01"),  # or hours, if it is frequent
    ],
)
def test_surely_due_waits_for_the_latest_reading_and_no_longer(expression, language, zone, after, due):
    assert Cron(expression, language, zone).surely_due_by(ms(after)) == ms(due)


def test_ticks_agree_with_croniter_and_none_comes_after_it_is_surely_due():
    rng = random.Random(1)
    fields = ["0 */20", "0 30 */15 5,45", "* 2 1-3 */2 23", "* * 25-31 */2 L", "* * mar,oct", "*"]
    for _ in range(40):
        expression = " ".join(rng.choice(field.split()) for field in fields)
        zone = rng.choice([PARIS, "Europe/London", "Asia/Kathmandu"])
        start = rng.choice([SPRING, AUTUMN]) + rng.randint(-2 * HOUR, 2 * HOUR)
        sdk = croniter(
            expression, datetime.fromtimestamp(start / 1000, ZoneInfo(zone)), second_at_beginning=True
        )
        expected = [sdk.get_next(float) * 1000 for _ in range(4)]
        assert first_ticks(Cron(expression, "Python", zone), start, 4) == expected
        typescript = Cron(expression, "TypeScript", zone)
        if start > SPRING + 2 * HOUR:  # they differ only on skipped times
            assert first_ticks(typescript, start, 2) == expected[:2]
        assert Cron(expression, None, zone).surely_due_by(start) >= expected[0]
        assert Cron(expression, "TypeScript", None).surely_due_by(start) >= typescript.next_after(start)


def test_any_text_is_read_or_refused():
    rng = random.Random(2)
    pieces = ["*", "?", "0", "1", "7", "31", "L", "W", "#", "-", "/", ",", "mon", "H", "²", "\0"]
    read = 0
    for _ in range(500):
        fields = ["*"] * rng.randint(5, 7)
        fields[rng.randrange(len(fields))] = "".join(rng.choices(pieces, k=rng.randint(1, 3)))
        try:
            cron = Cron(" ".join(fields), None, None)
        except UsageError:
            continue
        read += 1
        cron.in_words()
        tick = cron.next_after(START)
        assert tick is None or tick > START
    assert read > 25


@pytest.mark.parametrize(
    ("expression", "language", "words"),
    [
        ("*/5 * * * *", None, "Every fifth minute of every hour"),
        ("30 5 9 ? * Monday-Friday", None, "At 09:05:30 on Monday through Friday"),
        ("0 0 9 * * * 2027", None, "At 09:00 every day, in 2027"),
        ("@daily", None, "At 00:00 every day"),
        ("@every 90m", None, "Every 1 hour 30 minutes"),
        ("@every 1m", "Go", "Every minute"),
        ("0 0 1 * 1", "Python", "At 00:00 on the first day of every month, and also on Monday"),
        ("0 0 1 * 1", "TypeScript", "At 00:00 on the first day of every month, but only on Monday"),
    ],
)
def test_an_expression_is_described_in_english(expression, language, words):
    assert Cron(expression, language, None).in_words() == words


def test_an_invalid_expression_is_refused():
    with pytest.raises(UsageError):
        Cron("nonsense", None, None).in_words()
