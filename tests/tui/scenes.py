"""Every screen and dialog, and the keys that lead to it on the frozen demo."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from tests.tui.driver import Tui
from tests.tui.frozen_demo import load_frozen_demo

LARGE, SMALL = (120, 40), (80, 24)
CONFIG = """\
[filters]
failed-today = "status:error since:24h"
[profiles.laptop]
url = "{url}"
[profiles.prod]
url = "{prod_url}"
color = "red"
read_only = true
"""
ROOT = Path(__file__).parent.parent.parent
FAILED = "order-1042"
RELEASED_STOCK = f"""
    INSERT INTO operation_outputs
        (workflow_uuid, function_id, function_name, retention_timestamp,
         started_at_epoch_ms, completed_at_epoch_ms)
    SELECT workflow_uuid, 3, 'release_stock', retention_timestamp,
           completed_at_epoch_ms + 1, completed_at_epoch_ms + 2
    FROM operation_outputs WHERE workflow_uuid = '{FAILED}' AND function_id = 2
"""
CARTS = """
    UPDATE workflow_status SET object_name = 'Cart', object_id = 'customer-' || (rowid % 4)
    WHERE name = 'checkout';
    INSERT INTO durable_object_state
    SELECT application_name, object_name, object_id, 'items', '["teapot", "kettle"]', 'portable_json',
           max(created_at)
    FROM workflow_status WHERE object_name = 'Cart' GROUP BY 1, 2, 3
"""
# The frozen demo has no application, so this stands for one that is working through a retry.
WORK_MOVES = """
    CREATE TRIGGER application AFTER UPDATE OF status ON workflow_status
    WHEN new.status = 'ENQUEUED' AND new.workflow_uuid > 'order-1041'
    BEGIN
        UPDATE workflow_status SET status = iif(workflow_uuid > 'order-1043', 'SUCCESS', 'PENDING')
        WHERE workflow_uuid = new.workflow_uuid;
    END
"""
EDIT_INPUT = "f up space down down down ctrl+n"


@dataclass(frozen=True)
class Scene:
    name: str
    keys: str = ""  # separated by spaces; "=text" is typed
    options: dict = field(default_factory=dict)
    small: bool = False  # at 80x24 too
    picture: bool = False  # is in screenshots/
    change: str = ""  # SQL that gives the demo what it lacks
    awaited: str = ""  # words that appear some time after the keys

    @property
    def sizes(self):
        return (LARGE, SMALL) if self.small else (LARGE,)

    def snapshot(self, size):
        return ROOT / "tests" / "tui" / "snapshots" / f"{self.name}-{size[0]}x{size[1]}.txt"

    @property
    def screenshot(self):
        return ROOT / "screenshots" / f"{self.name}.svg"


def opened(workflow_id):
    return {"open": workflow_id}


SCENES = [
    Scene("workflows", "j " * 14, small=True, picture=True),
    Scene("applications", "1 j", small=True),
    Scene("queues", "3", small=True, picture=True),
    Scene("schedules", "4", small=True),
    Scene("problems", "5", small=True, picture=True),
    Scene("timeline", "5 shift+tab n n n", small=True, picture=True),
    Scene("failure-group", "5 enter space", small=True),
    Scene("breadcrumbs", "5 enter enter t", small=True),
    Scene("stats", "6 j", small=True),
    Scene("stats-grouping", "6 b", small=True),
    Scene("stats-by-input", "6 b =currency enter", small=True),
    Scene("objects", "7", small=True, change=CARTS),
    Scene("stats-versions", "6 v", small=True, picture=True),
    Scene("slowest", "6 j enter enter", small=True),
    Scene("no-match", options={"filter": "name:nothing"}, small=True),
    Scene("workflow", options=opened(FAILED), small=True),
    Scene("why", options=opened("export-se"), small=True, picture=True),
    Scene("transcript", "tab", opened("support-1027"), small=True, picture=True),
    Scene("zoom", "tab z", opened(FAILED), small=True),
    Scene("info", "right right", opened(FAILED)),
    Scene("value", "right right right tab enter", opened("refund-1011")),
    Scene("not-found", options=opened("order-0")),
    Scene("trace", "t G k k space", opened("order-1055"), small=True, picture=True),
    Scene("diff", "d", opened("order-1040"), small=True, picture=True),
    Scene("value-search", options={"filter": f"value:{FAILED}"}, small=True),
    Scene("added-column", "i tab j C", opened(FAILED), small=True),
    Scene("filter", "/ =status:", small=True),
    Scene("filter-mistake", "/ =stauts:error enter"),
    Scene("search", "tab /", opened(FAILED)),
    Scene("scope", "a"),
    Scene("palette", ":", small=True),
    Scene("help", "?", small=True),
    Scene("copy", "y", opened(FAILED) | {"profile": "laptop"}),
    Scene("export", "x", opened(FAILED)),
    Scene("save", "tab s", opened(FAILED)),
    Scene("log-empty", "H"),
    Scene("storage", "U", small=True),
    Scene("prune", "U D backspace backspace backspace =10m", small=True),
    Scene("chooser", options={"url": None}, small=True),
    Scene("read-only", "f", {"profile": "prod"}),
    Scene("light", ": =Theme enter =light enter", picture=True),
    Scene("fork", "f", opened(FAILED), small=True),
    Scene("editor", EDIT_INPUT, opened(FAILED), small=True),
    Scene("editor-mistake", f"{EDIT_INPUT} =x enter", opened(FAILED)),
    Scene(
        "fork-input",
        f"{EDIT_INPUT} down down down end left left =9 enter down down space",
        opened(FAILED),
        small=True,
    ),
    Scene("start", ": =Start enter =checkout tab ctrl+n enter", small=True),
    Scene("retry", "5 r", small=True, picture=True),
    Scene("retry-more", "* r tab space", {"filter": "status:error name:checkout"}, small=True),
    # A rewind keeps the IDs, so that the picture is the same each time.
    Scene(
        "repair",
        "* r tab space tab tab space enter",
        {"filter": "status:error name:checkout"},
        small=True,
        picture=True,
        change=WORK_MOVES,
        awaited="8 succeeded",
    ),
    Scene("retry-compensated", "r", opened(FAILED), small=True, change=RELEASED_STOCK),
    Scene("retry-some", "5 r", small=True, change=RELEASED_STOCK),
    Scene("cancel", "p", opened("refund-1019"), small=True),
    Scene("resume", "* r", {"filter": "is:active version:v1.4.2"}, small=True),
    Scene("resume-running", "r", opened("export-de"), small=True),
    Scene("results", "* c enter", {"filter": "name:export_catalog"}, small=True),
    Scene("rewind", "R", opened(FAILED), small=True),
    Scene("delete", "D", opened("order-1055"), small=True),
    Scene("send", "m =true", opened("refund-1019")),
    Scene("delay", "w", opened("renewal-290")),
    Scene("import", ": =Import enter"),
    Scene("schedule-pause", "4 p", small=True),
    Scene("schedule-trigger", "4 t"),
    Scene("schedule-backfill", "4 b"),
    Scene("schedule-create", "4 n", small=True),
    Scene("schedule-delete", "4 D"),
    Scene("queue-pause", "3 p"),
    Scene("queue-set", "3 e", small=True),
    Scene("set-latest", "1 j v =v1.4.2"),
    Scene("rename", "1 e =invoicing"),
    Scene("adopt", "1 A"),
]


@contextmanager
def staged(scene, size):
    """Yield a TUI of this size on a fresh copy of the demo, after pressing the scene's keys."""
    with tempfile.TemporaryDirectory() as home:
        path, now = load_frozen_demo(home)
        with closing(sqlite3.connect(path)) as database:
            database.executescript(scene.change)
        config = Path(home) / "dbos-tui" / "config.toml"
        config.parent.mkdir()
        # A copy of its own, since whatever has the address of a read-only profile is read-only.
        config.write_text(CONFIG.format(url=path, prod_url=shutil.copy(path, config.parent)))
        options = {"url": None if "profile" in scene.options else path} | scene.options
        environment = {"XDG_CONFIG_HOME": home, "XDG_STATE_HOME": home}
        with (
            mock.patch.dict(os.environ, environment),
            Tui(size=size, now=now, interval=600, **options) as tui,
        ):
            for key in scene.keys.split():
                tui.type(key[1:]) if key.startswith("=") else tui.press(key)
            if scene.awaited:
                tui.see(scene.awaited).settle()
            yield tui
