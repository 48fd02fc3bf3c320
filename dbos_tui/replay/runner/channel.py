"""A pair of pipes that carry one JSON document a line."""

import json
import os
from typing import Any


class JsonChannel:
    def __init__(self, incoming: int, outgoing: int) -> None:
        self.incoming, self.outgoing = incoming, outgoing
        self._reader = os.fdopen(incoming, "rb")

    def send(self, document: object) -> None:
        data = memoryview(json.dumps(document).encode() + b"\n")
        while data:
            data = data[os.write(self.outgoing, data) :]

    def receive(self) -> Any:
        """Return the next document, or None if the other side has gone."""
        line = self._reader.readline()
        return json.loads(line) if line.endswith(b"\n") else None

    def close(self) -> None:
        self._reader.close()
        os.close(self.outgoing)
