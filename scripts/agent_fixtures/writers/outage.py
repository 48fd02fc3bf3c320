"""What the writers of failed and waiting runs share: an outage, and a way to keep running after it."""

import asyncio
import os
import sys

URL = sys.argv[1]
DOWN = {"payments"}


def effect(*words):
    print("EFFECT", *words, flush=True)


def call(service):
    if service in DOWN:
        raise ConnectionError(f"{service} is down")


async def finish():
    """Exit at once, leaving waiting runs as they are. With `--stay`, end the outage and keep working."""
    print("staged", flush=True)
    if "--stay" not in sys.argv:
        os._exit(0)
    DOWN.clear()
    await asyncio.Event().wait()
