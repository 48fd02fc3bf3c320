"""A real application that keeps running workflows while something else is measured."""

import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field

from tests.support import PYTHON
from tests.support.live import LiveApp
from tests.support.process import SdkError

PER_SECOND = 10


@dataclass
class Written:
    took_ms: list[float] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    saw_lock: bool = False  # the SDK logs some of these and tries again


@contextmanager
def writing(database):
    """Run ten workflows a second in a live application during the block. Yield their latencies and errors."""
    written, stop = Written(), threading.Event()

    def write():
        pause = 0
        while not stop.wait(pause):
            began = time.monotonic()
            try:
                app.result(app.start("checkout", f"order-{len(written.took_ms)}"))
            except (SdkError, AssertionError) as error:
                written.errors.append(str(error))
            written.took_ms.append((time.monotonic() - began) * 1000)
            written.saw_lock |= "database is locked" in "".join([app._process.log(), *written.errors])
            pause = began + 1 / PER_SECOND - time.monotonic()

    with LiveApp(PYTHON, database) as app:
        app.run("checkout", "first")
        thread = threading.Thread(target=write)
        thread.start()
        try:
            yield written
            assert thread.is_alive() and len(written.errors) < len(written.took_ms), "the writer failed"
        finally:
            stop.set()
            thread.join()
