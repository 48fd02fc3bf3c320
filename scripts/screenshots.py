"""`make screenshots`: rewrites screenshots/, docs/keys.md and the snapshots that the tests compare with."""

import os
import sys
import time

from scripts.key_reference import PAGE, key_reference
from tests.tui.scenes import LARGE, SCENES, staged


def main(names):
    os.environ.pop("NO_COLOR", None)
    os.environ["TZ"] = "UTC"
    time.tzset()
    PAGE.write_text(key_reference(), encoding="utf-8")
    for scene in SCENES:
        for size in scene.sizes if scene.name in names or not names else ():
            with staged(scene, size) as tui:
                scene.snapshot(size).write_text(tui.text, encoding="utf-8")
                if scene.picture and size == LARGE:
                    scene.screenshot.write_text(tui.svg(), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
