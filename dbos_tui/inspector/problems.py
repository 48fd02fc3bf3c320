"""What needs attention now, within the scope."""

from dbos_tui.inspector.session import Inspector
from dbos_tui.model.diagnosis import Failures, Problems


class ProblemWatch:
    def read(self, inspector: Inspector) -> Problems:
        return Problems((), Failures())

    def read_further(self, inspector: Inspector) -> Problems:
        return self.read(inspector)
