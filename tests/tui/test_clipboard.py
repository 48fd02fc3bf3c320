"""Copying on a local desktop, over SSH, and past the size limit."""

import os

import pytest

from dbos_tui.tui.views import clipboard
from tests.support import PYTHON
from tests.tui.driver import Tui


@pytest.fixture(scope="module")
def url(seeded):
    return seeded(PYTHON, "sqlite").url


@pytest.fixture
def desktop(tmp_path, monkeypatch):
    """Return the file that stands for the clipboard of a desktop where xclip fails and xsel works."""
    for name, script in (("xclip", "exit 1"), ("xsel", f"cat > '{tmp_path}/clipboard'")):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("DISPLAY", "tests")
    for name in ("SSH_TTY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "clipboard"


def test_the_desktops_clipboard_is_used_unless_the_user_is_elsewhere(url, desktop, monkeypatch):
    with Tui(url, open="order-3") as tui:
        tui.see("charge").press("y", "enter").see("sent to the terminal's clipboard")
        assert not desktop.exists()
        monkeypatch.delenv("SSH_CONNECTION")
        tui.press("y", "enter").see("ID: copied")
        assert desktop.read_text() == tui.app.clipboard == "order-3"


def test_a_report_past_the_limit_is_offered_as_a_file(url, monkeypatch):
    monkeypatch.setattr(clipboard, "MAX_COPIED_BYTES", 100)
    with Tui(url, open="order-3") as tui:
        tui.see("charge").press("Y").see("is too much to copy")
        assert not tui.app.clipboard
