import random

import pytest

from dbos_tui.present.payloads.rendering import outline
from dbos_tui.present.payloads.window import Window
from dbos_tui.text.safe import width_of
from tests.payloads.stored import from_json, noted

pytestmark = pytest.mark.quick

VALUE = {"a": {"b": {"c": "Needle"}, "d": 1}, "e": {"f": 'say "needle"'}}


def window_on(value, width=30, height=20):
    return Window(outline(from_json(value)).decoded, width, height)


def screen(window):
    return [" " * line.indent + line.text[line.start : line.end] for line in window.lines()]


def test_folding_everything_leaves_the_top_level_and_a_search_unfolds_its_match():
    window = window_on(VALUE)
    window.fold_all(True)
    assert screen(window) == ["{", '  "a": { … },', '  "e": { … }', "}"]
    assert window.search("NEEDLE") == 2
    assert screen(window)[window.cursor.row] == '      "c": "Needle"'
    assert '  "e": { … }' in screen(window)


def test_only_the_leading_errors_stack_starts_unfolded():
    window = Window(outline(noted("java", "with a cause")).decoded, 200, 6)
    assert screen(window)[1:5] == [
        "caused by IOException: issuer unreachable",
        "  stack …",
        "code: 54",
        "stack",
    ]


def test_matches_wrap_around_in_both_directions():
    window = window_on(VALUE)
    window.search("needle")
    rows = []
    for direction in (1, 1, -1, -1):
        window.next_match(direction)
        rows.append(window.cursor.row)
    assert rows == [8, 3, 8, 3]


def test_search_finds_text_that_is_shown_escaped_or_split_over_rows():
    assert window_on(VALUE).search('say "n') == 1
    assert window_on("İx\x1by").search("x\x1by") == 1
    window = window_on("x" * 1995 + "boundary" + "x" * 100)
    assert window.search("boundary") == 1
    marked = {line.text[start:end] for line in window.lines() for start, end, _ in window.matches(line)}
    assert marked == {"boun", "dary"}


def test_toggling_inside_a_value_folds_that_value():
    window = window_on(VALUE)
    window.move(3)
    window.toggle()
    assert screen(window)[window.cursor.row] == '    "b": { … },'


@pytest.mark.parametrize(
    "text", ["word " * 40, "x" * 5000, "界" * 99, "e\u0301" * 99, "\u0301" * 400, "👩‍👩‍👧" * 40], ids=range(6)
)
@pytest.mark.parametrize("width", [4, 11, 37])
def test_wrapping_loses_nothing_and_fits(text, width):
    window = window_on(text, width, 5000)
    assert "".join(line.text[line.start : line.end] for line in window.lines()) == f'"{text}"'
    assert max(width_of(line.rstrip()) for line in screen(window)) <= width


def test_any_sequence_of_keys_keeps_the_cursor_on_a_full_screen():
    rng = random.Random(3)
    rows = [{"n": n, "text": "lorem ipsum " * n, "in": {"list": [[n]]}} for n in range(12)]
    for payload in (from_json(rows), noted("typescript", "each attempt")):
        window = Window(outline(payload).decoded, 30, 7)
        moves = [
            lambda w: w.move(rng.randint(-9, 9)),
            lambda w: w.page(rng.choice([-1, 1])),
            lambda w: w.scroll(rng.randint(-9, 9)),
            lambda w: w.scroll_to_share(rng.random()),
            lambda w: w.fold_all(rng.random() < 0.5),
            lambda w: w.reshape(rng.randint(0, 60), rng.randint(0, 12), wrap=rng.random() < 0.7),
            lambda w: w.search(rng.choice(["ipsum", "list", "502", "absent", ""])),
            lambda w: w.next_match(rng.choice([-1, 1])),
            Window.toggle,
            Window.go_to_end,
        ]
        for _ in range(600):
            rng.choice(moves)(window)
            places = [line.place for line in window.lines()]
            above, hidden = window.scrollbar()
            assert window.cursor in places
            assert places == sorted(set(places))
            assert 0 <= above <= hidden
            assert len(places) == window.height or hidden == 0
