"""Replay in the TUI, on the code that the profile names."""

import os
import shlex
import sys

import pytest

from dbos_tui.config.folders import config_folder
from tests.replay.support import APPS, RecordedShop, line_of
from tests.support import PYTHON, wait_for
from tests.support.tmux import PROGRAM, Tmux
from tests.tui.driver import Tui


@pytest.fixture(scope="module")
def shop(empty):
    return RecordedShop(PYTHON, empty(PYTHON, "sqlite"))


@pytest.fixture
def name_code(shop, monkeypatch):
    """Return a function that writes a profile with this code."""
    for name, value in shop.environment.items():
        monkeypatch.setenv(name, value)

    def write(code):
        config_folder().mkdir(parents=True, exist_ok=True)
        profile = f'url = "{shop.database.url}"\ncode = "{code}"\npython = "{shop.sdk.folder}"\n'
        (config_folder() / "config.toml").write_text(f"[profiles.dev]\n{profile}")

    return write


def test_a_replay_gives_arguments_lines_and_the_topic(shop, name_code, monkeypatch, tmp_path):
    name_code(APPS / "shop.py")
    editor = "import sys; open(sys.argv[1], 'w').write(' '.join(sys.argv[2:]))"
    monkeypatch.setenv("VISUAL", shlex.join([sys.executable, "-c", editor, str(tmp_path / "opened")]))
    before, waits_at = shop.effects(), line_of("shop.py", "recv")
    with Tui(profile="dev", filter="id:checkout") as tui:
        tui.press("C").see("Replay matches", "topic 'approval-o-1'", "calls reconstructed")
        tui.see("reserve(Order(id='o-1'", line_of("shop.py", "reserve"), waits_at)
        assert "hunter2" not in tui.words
        tui.press("E")
        assert (tmp_path / "opened").read_text() == f"+{waits_at.partition(':')[2]} {APPS / 'shop.py'}"
        tui.press("m").see("Topic approval-o-1")
    assert shop.effects() == before


def test_code_that_cannot_load_says_why(name_code, tmp_path):
    (tmp_path / "broken.py").write_text("raise SystemExit('no settings')\n")
    name_code(tmp_path / "broken.py")
    with Tui(profile="dev", open="checkout") as tui:
        tui.press("C").see("Cannot replay", "no settings")
        (tmp_path / "broken.py").unlink()
        tui.press("C").see("no Python file")


def test_without_code_the_keys_are_not_there(shop):
    with Tui(shop.database.url, open="checkout") as tui:
        assert "replay" not in tui.press("C", "E", "?").words.lower()


def test_quitting_ends_the_process_of_a_replay(name_code, tmp_path):
    pid_file = tmp_path / "pid"
    hang = f"import os, time\nopen({str(pid_file)!r}, 'w').write(str(os.getpid()))\ntime.sleep(600)\n"
    (tmp_path / "slow.py").write_text(hang)
    name_code(tmp_path / "slow.py")
    with Tmux([*PROGRAM, "--profile", "dev", "--open", "checkout"]) as terminal:
        terminal.see("reserve").press("C").see("Replaying on")
        pid = int(wait_for(lambda: pid_file.exists() and pid_file.read_text()))
        assert is_running(pid)
        assert terminal.press("q").exits_cleanly()
        wait_for(lambda: not is_running(pid), timeout=5)


def is_running(pid):
    state = os.popen(f"ps -o stat= -p {pid}").read().strip()
    return bool(state) and not state.startswith("Z")
