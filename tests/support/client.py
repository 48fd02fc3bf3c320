"""An SDK release's own DBOSClient, with no executor. Tests compare our actions with what it does."""

import functools

from tests.support.process import SdkProcess
from tests.support.sdks import Sdk


class SdkClient:
    """Calls a DBOSClient in an SDK process. `client.send(...)` is short for `client.call("send", ...)`."""

    def __init__(self, process, database, application):
        self._process = process
        self._where = {"url": database.url, "schema": database.schema, "application": application}

    def call(self, method, /, *args, id=None, **kwargs):
        """Call a client method, and return its result.

        `id` is the ID of the workflow that a Python call creates. TypeScript gets `kwargs` as a last
        object.
        """
        return self._process.ask("client", **self._where, method=method, args=args, kwargs=kwargs, id=id)

    def __getattr__(self, method):
        return functools.partial(self.call, method)


class SdkClients:
    """Makes clients, with one process for each release. Each call connects afresh, so no database stays
    open.
    """

    def __init__(self):
        self._processes = {}

    def __call__(self, sdk, database, application=None):
        sdk = Sdk.named(sdk)
        if sdk not in self._processes:
            self._processes[sdk] = SdkProcess(sdk)
        return SdkClient(self._processes[sdk], database, application)

    def close(self):
        while self._processes:
            self._processes.popitem()[1].kill()
