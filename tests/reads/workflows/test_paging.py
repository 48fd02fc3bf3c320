"""Random filters over awkward rows, against the same filters in plain Python."""

import random
import re

import pytest

from dbos_tui.db.queries.workflows import listing
from dbos_tui.model import status
from dbos_tui.model.filters import WORD, parse_filter, quote
from dbos_tui.model.workflow import Position
from dbos_tui.reads.workflows.listing import activity, search, still_matching
from tests.support import PYTHON
from tests.support.reading import add_workflows, found, inspect

START = 1_700_000_000_000
LETTERS = [*"aAbB9:-_%![?*\\' ", "é", "漢", "🎉"]
COLUMNS = {"id": "workflow_uuid", "name": "name", "queue": "queue_name", "app": "application_name"}
KINDS = {"active": status.ACTIVE, "failed": status.FAILED}


def word(dice, longest):
    return "".join(dice.choices(LETTERS, k=dice.randint(1, longest)))


@pytest.fixture(scope="module")
def rows():
    dice = random.Random(4)
    ids = sorted({f"{word(dice, 3)}{word(dice, 3)}." for _ in range(300)})
    made = [
        {
            "workflow_uuid": each,
            # A third of them share one millisecond.
            "created_at": START + 1000 * (30 if dice.random() < 0.33 else dice.randrange(60)),
            "status": dice.choice([*status.KNOWN, "ARCHIVED"]),
            "name": word(dice, 2),
            "queue_name": dice.choice([None, "q", "Q", "q%"]),
            "application_name": dice.choice([None, "a", "a", "b", "c"]),
        }
        for each in ids
    ]
    return sorted(made, key=lambda row: (row["created_at"], row["workflow_uuid"]), reverse=True)


@pytest.fixture(scope="module", params=["sqlite", "C", "en-u-ka-shifted"])
def database(request, empty, rows):
    database = empty(PYTHON, "sqlite" if request.param == "sqlite" else "postgres")
    if request.param.startswith("en"):  # like en_US: case and punctuation only break ties
        database.execute(f"CREATE COLLATION human (provider = icu, locale = '{request.param}')")
        for column in COLUMNS.values():
            database.execute(f"ALTER TABLE workflow_status ALTER {column} TYPE text COLLATE human")
    add_workflows(database, rows)
    return database


@pytest.fixture(autouse=True)
def _small_slices(monkeypatch):
    for name, size in {"TABLE_SLICE": 70, "STATUS_SLICE": 9, "FIRST_SLICE": 5}.items():
        monkeypatch.setattr(listing, name, size)


def random_term(dice):
    def pattern():
        return (
            '"'
            + dice.choice(["{}*", "*{}", "*{}*", "{}"]).format(re.sub(r"([*\\])", r"\\\1", word(dice, 1)))
            + '"'
        )

    text = dice.choice(
        [
            "status:" + ",".join(dice.sample(status.KNOWN, dice.randint(1, 4))),
            "is:" + dice.choice(list(KINDS)),
            f"{dice.choice(['id', 'name'])}:{pattern()},{pattern()}",
            "queue:" + dice.choice(["q", "q%", "q*", '""']),
            "app:b",
            f"{dice.choice(['since', 'until'])}:2023-11-14T22:13:{dice.randint(20, 59)}Z",
            quote(word(dice, 1)),
        ]
    )
    return "-" * (dice.random() < 0.25) + text


def holds(row, key, value):
    pattern = ".*".join(map(re.escape, value.pieces))
    if key == WORD:
        return any(re.search(pattern, row[c], re.ASCII | re.IGNORECASE) for c in ("workflow_uuid", "name"))
    if key in ("since", "until"):
        return (row["created_at"] >= START + 1000 * (int(value.text[-3:-1]) - 20)) == (key == "since")
    if key == "is":
        return row["status"] in KINDS[value.text]
    return re.fullmatch(pattern, row[COLUMNS.get(key, key)] or "")


def expected(rows, text, apps):
    return [
        row["workflow_uuid"]
        for row in rows
        if (not apps or row["application_name"] in (*apps, None))
        and all(any(holds(row, t.key, v) for v in t.values) != t.negated for t in parse_filter(text).terms)
    ]


@pytest.mark.parametrize("apps", [(), ("a", "c")], ids=["all", "scoped"])
def test_every_match_comes_once_and_in_order_both_ways(database, rows, apps):
    dice = random.Random(len(apps))
    matches = 0
    with inspect(database, *apps) as inspector:
        for _ in range(25):
            text = " ".join(random_term(dice) for _ in range(dice.randint(1, 3)))
            wanted, size = expected(rows, text, apps), dice.choice([7, 40])
            matches += len(wanted)
            assert found(inspector, text, page_rows=size) == wanted, text
            assert found(inspector, text, page_rows=size, newest_first=False) == wanted[::-1], text
            every_id = [row["workflow_uuid"] for row in rows]
            assert set(still_matching(inspector, parse_filter(text), every_id)) == set(wanted), text
    assert matches > 500


@pytest.mark.parametrize("text", ["", "is:active", "is:failed queue:q*"])
def test_paging_starts_on_either_side_of_a_row_inside_a_tie(database, rows, text):
    wanted = expected(rows, text, ())
    tied = [
        r["workflow_uuid"] for r in rows if r["created_at"] == START + 30_000 and r["workflow_uuid"] in wanted
    ]
    middle = tied[len(tied) // 2]
    here, index = Position(START + 30_000, middle), wanted.index(middle)
    with inspect(database) as inspector:
        assert found(inspector, text, here, page_rows=11) == wanted[index + 1 :]
        assert found(inspector, text, here, page_rows=11, newest_first=False) == wanted[:index][::-1]


def test_a_search_that_finds_nothing_reports_how_far_it_came(database):
    with inspect(database) as inspector:
        *partway, last = search(inspector, parse_filter("name:absent"))
    reached = [chunk.reached.created_at for chunk in partway]
    assert len(reached) > 2
    assert reached == sorted(set(reached), reverse=True)
    assert last.reached is None


def test_activity_counts_the_matches_in_scope_since_the_time_it_names(database, rows):
    with inspect(database, "b", clock=lambda: START + 60_000) as inspector:
        counted = activity(inspector, parse_filter("is:failed"))
    recent = [row for row in rows if row["created_at"] >= counted.since]
    assert sum(counted.buckets) == len(expected(recent, "is:failed", ("b",))) > 0
