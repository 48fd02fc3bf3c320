"""How columns and panels share the screen."""

import random

import pytest

from dbos_tui.text.columns import GAP, Column, fit_widths
from tests.tui.driver import Tui
from tests.tui.frozen_demo import load_frozen_demo


@pytest.fixture
def demo(tmp_path):
    path, now = load_frozen_demo(tmp_path)
    with Tui(path, now=now, interval=600) as tui:
        yield tui


@pytest.mark.quick
def test_no_column_is_cut_beside_blank_space_and_prose_is_cut_before_names():
    dice = random.Random(11)
    for _ in range(2_000):
        kinds = [
            (dice.randint(4, 20), dice.choice((24, 40, 200)), dice.choice((0, 0, 1, 2))) for _ in range(5)
        ]
        columns = [Column("", str, least, most, yields) for least, most, yields in kinds]
        natural, room = [dice.randint(1, 70) for _ in columns], dice.randint(110, 260)
        widths = fit_widths(columns, natural, room)
        used = sum(width + GAP for width in widths if width) - GAP
        shown = [each for each in zip(columns, widths, natural, strict=True) if each[1]]
        assert used == room or (used < room and all(width == need for _, width, need in shown))
        if any(
            c.most < 200 and not c.drop_priority and width < min(need, c.most) for c, width, need in shown
        ):
            assert all(width <= c.least for c, width, _ in shown if c.most == 200)


def panels(tui):
    return [line.split()[1] for line in tui.text.replace("╮╭", "╮\n╭").splitlines() if line.startswith("╭")]


def test_zoom_follows_the_focus_and_ends_with_escape_or_another_pane(demo):
    everything = panels(demo.filter("name:checkout"))
    assert len(everything) == 3
    assert panels(demo.press("z")) == everything[:1]
    selected = demo.press("j", "j").table.row.id
    assert panels(demo.press("tab").see(f"Steps · {selected}")) == ["Steps"]
    assert panels(demo.press("escape"))[:2] == everything[:2]
    assert panels(demo.press("z", "3")) == ["Queues", "exports", "exports"]
    assert len(panels(demo.press("z", "2"))) == 3


def test_a_failure_is_listed_once(demo):
    assert demo.press("5").text.count("TaxServiceTimeout") == 1


def test_with_nothing_stuck_the_cursor_starts_on_the_failures(demo):
    demo.press("a").type("billing").press("enter", "5").see("Failure group")
    assert {row.name for row in demo.press("enter").table.rows} == {"renew_subscription"}
