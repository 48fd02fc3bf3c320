"""Compares each scene with its snapshot. After an intended change, `make screenshots` rewrites them."""

import re

import pytest

from dbos_tui.tui.views.wording import flags_in
from tests.tui.scenes import LARGE, SCENES, staged

CASES = [(scene, size) for scene in SCENES for size in scene.sizes]


def case(scene, size):
    marks = [pytest.mark.quick] if scene.name in ("workflows", "problems") and size == LARGE else []
    return pytest.param(scene, size, id=scene.snapshot(size).stem, marks=marks)


@pytest.mark.parametrize(("scene", "size"), [case(*each) for each in CASES])
def test_the_screen_is_as_recorded(scene, size):
    with staged(scene, size) as tui:
        assert tui.text == scene.snapshot(size).read_text(encoding="utf-8")
        if scene.picture and size == LARGE:
            assert tui.svg() == scene.screenshot.read_text(encoding="utf-8")


@pytest.mark.quick
def test_no_screen_names_a_flag_or_loses_the_tab_bar():
    for scene, size in CASES:
        text = scene.snapshot(size).read_text(encoding="utf-8")
        if scene.name != "copy":  # it offers a command line to copy
            assert not flags_in(text), scene.name
            assert not re.search(r"`[a-z]", text), scene.name
        is_covered = "╭" in "".join(text.splitlines()[:2])  # by a tall dialog
        assert is_covered or scene.name == "chooser" or "2 Workflows" in text.splitlines()[1], scene.name


def test_every_snapshot_belongs_to_a_scene():
    recorded = set(SCENES[0].snapshot(LARGE).parent.iterdir())
    assert recorded == {scene.snapshot(size) for scene, size in CASES}
