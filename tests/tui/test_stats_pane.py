import random
import shlex
import time

from dbos_tui.present.copyable_text import command_line
from tests.reads.stats.generated import add, add_steps, checkout, stored
from tests.support import PYTHON
from tests.support.hostile import RAW
from tests.tui.driver import Tui

NOW = round(time.time() * 1000)


def shop(empty):
    database, dice = empty(PYTHON, "sqlite"), random.Random(9)
    runs = [checkout(dice, number, NOW) for number in range(300)]
    for run in runs:
        run["status"] = "ERROR" if run["order"]["currency"] == "JPY" else "SUCCESS"
    add(database, list(map(stored, runs)))
    add_steps(database, [(f"run-{n}", 1, "charge", None, NOW, NOW + n) for n in range(300)])
    return database


def test_stats_drill_down_from_a_name_to_its_slowest_steps_and_back(empty, cli):
    with Tui(shop(empty).url, size=(80, 24), now=NOW) as tui:
        tui.press("6").see("by name", "input.currency = JPY: 100% of these, 0% of the rest")
        tui.press("enter").see("name:checkout since:24h · by step", "charge")
        tui.press("enter").see("STEP TOOK")
        assert [row.workflow.id for row in tui.screen.table.rows[:2]] == ["run-299", "run-298"]
        tui.press("escape", "escape").see("by name")
        tui.press("tab", "j", "enter").see("Stats › Failed", "name checkout", "ERROR")
        assert "SUCCESS" not in tui.text
        tui.press("escape", "escape", "v").see("earlier version to compare with")
        tui.press("p").see("against the period before", "othing to compare with")
        tui.filter("-queue:slow").see("-queue:slow since:24h", "WAS")
        command, *operands = tui.screen.selection().command
        _, *words = shlex.split(command_line(tui.session.connection, tui.session.scope, command, operands))
        assert cli(*words, "--json").json[0]["count"] == tui.screen.pane.table.row.figures.count
        tui.filter("name:absent").see("No workflow matches name:absent")
        tui.press("escape", "5").see("traffic-stopped").press("tab").see(
            "input.currency = JPY: 100% of these"
        )


def test_the_filter_completes_step_names_that_were_shown(empty):
    with Tui(shop(empty).url) as tui:
        tui.see("charge").press("/").type("step:ch").press("tab", "enter").see("╭─ step:charge ")


def test_every_grouping_escapes_stored_text(hostile):
    with Tui(hostile("sqlite").url) as tui:
        tui.press("6").filter("since:52w")
        for by in ("step", "queue", "version", "executor", "app", "name"):
            tui.press("b").type(by).press("enter").see(f"by {by}", "RUNS")
            assert not RAW.search("".join(tui.lines))
        tui.press("enter").see("STEP")
