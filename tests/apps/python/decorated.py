"""For the 2.x releases: a schedule that exists only in code, and fires every second until stdin closes."""

import os
import sys

from dbos import DBOS

DBOS(config={"name": "cron", "system_database_url": sys.argv[1], "run_admin_server": False})


@DBOS.scheduled("* * * * * *")
@DBOS.workflow()
def sweep(due, began):
    return "swept"


DBOS.launch()
sys.stdin.read()
os._exit(0)
