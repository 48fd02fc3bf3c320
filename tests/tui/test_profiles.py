"""Profiles, and what is remembered from one run to the next."""

import os
from pathlib import Path

import pytest

from tests.support import PYTHON
from tests.support.tmux import PROGRAM, Tmux
from tests.tui.driver import Tui

CONFIG = """\
[filters]
broken = "status:error"
[profiles.laptop]
url = "{laptop}"
[profiles.prod]
url = "{prod}"
apps = ["billing"]
read_only = true
color = "red"
[profiles.staging]
url = "postgresql://${{STAGING_HOST}}/shop"
[profiles.gone]
url = "{laptop}.absent"
"""


@pytest.fixture(autouse=True)
def config(seeded, shared, monkeypatch):
    monkeypatch.setenv("PROD_PASSWORD", "hunter2")
    path = Path(os.environ["XDG_CONFIG_HOME"], "dbos-tui", "config.toml")
    path.parent.mkdir(parents=True)
    prod = shared("postgres").url.replace("@", ":${PROD_PASSWORD}@")
    path.write_text(CONFIG.format(laptop=seeded(PYTHON, "sqlite").url, prod=prod))
    return path


def test_the_picker_opens_a_profile_and_the_palette_switches_to_another():
    with Tui() as tui:
        tui.see("Connect to", "STAGING_HOST").type("laptop").press("enter")
        assert "order-1" in tui.ids
        tui.choose("Profile prod").see("prod", "app: billing + unclaimed", "read-only")
        assert {row.app for row in tui.table.rows} == {"billing", None}
        assert tui.choose("Filter @broken").ids == ["billing-2"]
        tui.choose("Profile staging").see("STAGING_HOST")
        assert tui.ids == ["billing-2"]


def test_a_profile_that_does_not_connect_says_so_and_another_can_be_chosen():
    with Tui() as tui:
        tui.type("gone").press("enter").see("offline", "absent")
        assert "order-1" in tui.choose("Profile laptop").ids


def test_the_theme_and_the_filter_history_persist_and_no_password_does():
    with Tui(profile="prod") as tui:
        shown = tui.filter("status:error").choose("Theme").type("light").press("enter", "y").text
        copied = [tui.press("escape", "y", *["down"] * nth, "enter", "y").app.clipboard for nth in range(4)]
    with Tui(profile="laptop") as tui:
        assert tui.app.theme == "light"
        assert {row.status for row in tui.press("/", "up", "enter").table.rows} == {"ERROR"}
    stored = [path.read_text() for path in Path(os.environ["XDG_STATE_HOME"]).rglob("*") if path.is_file()]
    assert stored
    assert "hunter2" not in "".join([shown, *copied, *stored])


def test_an_unknown_theme_is_named(config):
    config.write_text('theme = "ligth"\n' + config.read_text())
    with Tmux([*PROGRAM, "--profile", "laptop"]) as terminal:
        assert terminal.see("unknown theme 'ligth'; did you mean light?").exits_cleanly(2)
