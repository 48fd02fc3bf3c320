"""The filter language as text: parsing, mistakes and completion."""

import random

import pytest

from dbos_tui.model.filter_completion import SAVED, complete
from dbos_tui.model.filters import (
    KEYS,
    MAX_FILTER_CHARS,
    TIME_KEYS,
    WORD,
    FilterError,
    Pattern,
    Term,
    instant_of,
    parse_filter,
    quote,
)
from dbos_tui.model.times import DAY, HOUR, MINUTE

pytestmark = pytest.mark.quick

FREE_KEYS = [
    WORD,
    *(key for key in KEYS if key not in ("status", "is", "took", "group", "attr", "arg", *TIME_KEYS)),
]
AWKWARD = [*"ab-_%*,:=@\\\"'“” \t\n\x1b", "漢", "\u202e", "status:", "@saved"]


def awkward_text(dice, longest=8):
    return "".join(dice.choices(AWKWARD, k=dice.randint(0, longest)))


def exactly(*values):
    return tuple(Pattern((value,)) for value in values)


def test_a_filter_parses_commas_spaces_dashes_quotes_and_wildcards():
    assert parse_filter(' STATUS:Error,canceled  -name:check* user:"Ann Lee" attr:a="b c" 42 ').terms == (
        Term("status", exactly("ERROR", "CANCELLED")),
        Term("name", (Pattern(("check", "")),), negated=True),
        Term("user", exactly("Ann Lee")),
        Term("attr", exactly("a=b c")),
        Term(WORD, exactly("42")),
    )


def test_any_quoted_values_come_back_as_they_were():
    dice = random.Random(1)
    for _ in range(2_000):
        terms = [
            Term(dice.choice(FREE_KEYS), exactly(awkward_text(dice), awkward_text(dice)), dice.random() < 0.3)
            for _ in range(dice.randint(1, 3))
        ]
        text = " ".join(
            "-" * term.negated + (term.key and f"{term.key}:") + ",".join(quote(v.text) for v in term.values)
            for term in terms
        )
        assert list(parse_filter(text, {"saved": "is:root"}).terms) == terms, text


def test_any_text_parses_or_is_refused_at_a_place_within_it():
    dice = random.Random(2)
    pieces = [*AWKWARD, *(f"{key}:" for key in KEYS), "2h", "root", "\0", "\ud800", "9" * 30]
    refused = 0
    for _ in range(5_000):
        text = "".join(dice.choices(pieces, k=dice.randint(1, 7)))
        assert all(isinstance(each.text, str) for each in complete(text, {"name": ["a b"]}))
        try:
            parse_filter(text)
        except FilterError as mistake:
            refused += 1
            assert 0 <= mistake.place <= len(text), text
    assert 500 < refused < 4_500


@pytest.mark.parametrize(
    ("text", "column", "says"),
    [
        ("name:a stauts:error", 8, "did you mean 'status'"),
        ("status:error,pendng", 14, "did you mean 'pending'"),
        ("status:failed", 8, "did you mean 'is:failed'"),
        ("is:error", 4, "did you mean 'status:error'"),
        ("is:rot", 4, "did you mean 'is:root'"),
        ("since:yesterday", 7, "not a time"),
        ("until:2026-02-30", 7, "not a time"),
        ("status: error", 8, "with no space, after 'status:'"),
        ("name:a, b", 8, "after the comma"),
        ('a name:"b c', 8, "never closed"),
        ('name:"a"b', 9, "after the closing quote"),
        ("attr:=x", 6, "attr:name=value"),
        ("a @borken", 3, "did you mean '@broken'"),
        ("a -@broken", 3, "cannot be negated"),
        ("@broken is:rot", 12, "did you mean 'is:root'"),
        ("a\0", 2, "cannot be searched"),
        ("a " * 401, 1, "at most 400 values"),
        ("a" * 40_000, MAX_FILTER_CHARS + 1, "at most 32,000 characters"),
        ("@long " * 5_000, MAX_FILTER_CHARS + 1, "at most 32,000 characters"),
    ],
    ids=lambda value: str(value)[:24].replace("\0", ""),
)
def test_a_filter_error_gives_its_column_and_a_suggestion(text, column, says):
    with pytest.raises(FilterError, match=f"column {column}: ") as mistake:
        parse_filter(text, {"broken": "is:failed", "long": "x" * 30_000})
    assert says in str(mistake.value)


def test_a_saved_filter_expands_except_in_quotes():
    saved = {"broken": "is:failed since:24h"}
    assert parse_filter("it's @broken", saved) == parse_filter("it's is:failed since:24h")
    assert parse_filter('error:"a @broken b" @example.com', saved).terms == (
        Term("error", exactly("a @broken b")),
        Term(WORD, exactly("@example.com")),
    )


@pytest.mark.parametrize(
    ("text", "instant"),
    [
        ("90m", 10 * DAY - 90 * MINUTE),
        ("1H30m", 10 * DAY - 90 * MINUTE),
        ("2d", 8 * DAY),
        ("1970-01-03", 2 * DAY),
        ("1970-01-03T02:00:00+01:00", 2 * DAY + HOUR),
        ("1970-01-03t02:00z", 2 * DAY + 2 * HOUR),
    ],
)
def test_time_values_are_parsed(text, instant):
    (term,) = parse_filter(f"since:{text}").terms
    assert instant_of(term.values[0], now=10 * DAY) == instant


@pytest.mark.parametrize(
    ("typed", "results"),
    [
        ("st", ["status:", "step:", "step-error:"]),
        ("took:10s", ["took:>10s "]),
        ("ended-since:24", ["ended-since:24h "]),
        ("is:w", ["is:waiting "]),
        ("is:root -qu", ["is:root -queue:"]),
        ("STATUS:error,canc", ["STATUS:error,cancelled "]),
        ("name:out", ["name:outbox ", "name:checkout "]),
        ('name:"send m', ['name:"send mail" ']),
        ('name:"send mail",che', ['name:"send mail",checkout ']),
        ("@br", ["@broken "]),
        ("user:x", []),
    ],
)
def test_completion_offers_keys_and_values(typed, results):
    known = {"name": ["checkout", "outbox", "send mail"], SAVED: ["broken"]}
    assert [each.text for each in complete(typed, known)] == results


def test_a_completed_value_matches_exactly_itself():
    dice = random.Random(3)
    for _ in range(500):
        value = awkward_text(dice)
        (completion,) = complete("is:root queue:", {"queue": [value]})
        assert parse_filter(completion.text).terms[1] == Term("queue", exactly(value))
