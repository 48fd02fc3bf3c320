"""Every incident is named first and clears with its remedy, and no healthy look-alike raises an alarm.

A scene runs on the first of its platforms; `make scenes` runs it on all of them.
"""

import os
from contextlib import closing

import pytest

from tests.reads.problems.scenes import (
    stuck_starts,  # noqa: F401  (they add their scenes)
)
from tests.reads.problems.scenes.incidents import INCIDENTS
from tests.reads.problems.scenes.look_alikes import LOOK_ALIKES
from tests.reads.problems.scenes.stage import Stage
from tests.support import GO, JAVA, PYTHON, TYPESCRIPT

PLATFORMS = {
    "python": (PYTHON, "sqlite"),
    "python-postgres": (PYTHON, "postgres"),
    "typescript": (TYPESCRIPT, "postgres"),
    "go": (GO, "postgres"),
    "java": (JAVA, "postgres"),
}
EACH = len(PLATFORMS) if os.environ.get("DBOS_TUI_TEST_ALL_PLATFORMS") else 1
REST_ON_SILENCE = {"executor-silent", "never-started", "stalled", "app-inactive", "old-version", "queue-full"}
SCENES = [*INCIDENTS, *((scene, None, (), platforms) for scene, platforms in LOOK_ALIKES)]


@pytest.fixture(scope="module")
def stages(empty):
    """Only one is open at a time, since an idle application polls its queues."""
    opened = {}

    def stage_on(platform):
        if platform not in opened:
            while opened:
                opened.popitem()[1].app.kill()
            opened[platform] = Stage(PLATFORMS[platform][0], empty(*PLATFORMS[platform])).open()
        return opened[platform]

    yield stage_on
    for stage in opened.values():
        stage.app.kill()


@pytest.fixture
def stage(stages, platform):
    stage = stages(platform)
    yield stage
    stage.clear()


@pytest.mark.parametrize(
    ("platform", "scene", "code", "beside"),
    [
        pytest.param(platform, scene, code, beside, id=f"{platform}-{code or 'healthy'}-{scene.__name__}")
        for platform in PLATFORMS
        for scene, code, beside, platforms in SCENES
        if platform in platforms[:EACH]
    ],
)
def test_each_staged_scene_is_diagnosed_correctly(stage, scene, code, beside):
    with closing(scene(stage)) as acts:  # one that fails must not keep its locks
        next(acts)
        problems = stage.problems()
        assert [each.code for each in problems] == ([code, *beside] if code else []), problems
        assert not any(each.certain for each in problems if each.code in REST_ON_SILENCE)
        with pytest.raises(StopIteration):
            acts.send(problems[0] if code else None)
    assert stage.problems() == ()
    assert [effect for effect, times in stage.app.effects().items() if times > 1] == []
