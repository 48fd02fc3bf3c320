"""One demo application as a process: `worker ROLE URL`, driven by the supervisor."""

import os
import sys
import threading
from typing import Any

import sqlalchemy
from dbos import DBOS

from dbos_tui.demo.staging import Backdater, DemoApplication


def load_role(name: str) -> DemoApplication:
    # Importing an application registers its workflows, so each process imports only its own.
    if name == "billing":
        from dbos_tui.demo.billing import BILLING

        return BILLING
    from dbos_tui.demo.shop_story import RETIRED_SHOP, SHOP

    return SHOP if name == "shop" else RETIRED_SHOP


def skip_disk_syncs(connection: Any, _record: object) -> None:
    connection.execute("PRAGMA synchronous = OFF")


def exit_when_stdin_closes() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def run(role: DemoApplication, url: str) -> None:
    sqlalchemy.event.listen(sqlalchemy.Engine, "connect", skip_disk_syncs)
    DBOS(
        config={
            **role.config,
            "system_database_url": url,
            "log_level": "CRITICAL",
            "scheduler_polling_interval_sec": 1,
        }
    )
    if not role.takes_queued_work:
        DBOS.listen_queues([])
    if not sys.stdin.readline():
        return
    threading.Thread(target=exit_when_stdin_closes, daemon=True).start()
    DBOS.launch()
    print("launched", flush=True)
    past = Backdater(url)
    role.write_history(past)
    past.rewrite()
    print("history written", flush=True)
    role.keep_working()


if __name__ == "__main__":
    try:
        run(load_role(sys.argv[1]), sys.argv[2])
    except Exception as error:
        print(f"{type(error).__name__}: {' '.join(str(error).split())}", file=sys.stderr, flush=True)
    finally:
        # Waiting workflows hold threads that an ordinary exit would wait for.
        os._exit(1)
