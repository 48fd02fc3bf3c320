"""Builds that end by raising when a reviewer rejects their plan. Arguments: the URL, then each review."""

import os
import sys

from dbos import DBOS, SetWorkflowID


class Rejected(Exception):
    pass


@DBOS.step()
def plan():
    return "a plan"


@DBOS.workflow()
def build(review):
    plan()
    if review == "reject":
        raise Rejected("stopped by the reviewer")
    raise OSError("the disk is full")


if __name__ == "__main__":
    url, *reviews = sys.argv[1:]
    DBOS(config={"name": "builds", "system_database_url": url, "log_level": "CRITICAL"})
    DBOS.launch()
    for number, review in enumerate(reviews):
        with SetWorkflowID(f"{review}-{number}"):
            try:
                build(review)
            except (Rejected, OSError):
                print(review, flush=True)
    os._exit(0)
