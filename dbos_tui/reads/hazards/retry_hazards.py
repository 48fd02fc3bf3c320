"""Why a plain retry would skip some failures: steps that handled them, or code that has changed."""

from collections.abc import Mapping
from dataclasses import replace

from dbos_tui.db.queries.workflows.by_id import workflows_by_id
from dbos_tui.diagnosis.errors.failure_groups import Failure
from dbos_tui.diagnosis.hazards.rerun import compensated, hazards_by, repeats_effects
from dbos_tui.diagnosis.hazards.rerun_facts import Rerun, RerunFacts
from dbos_tui.model.hazards import Hazard
from dbos_tui.present.hazards import needs_named_target, ways_forward
from dbos_tui.reads.hazards.restart_points import RestartPointReader
from dbos_tui.reads.inspector import Inspector


class RetryHazardCache:
    """A cache of the hazard, if any, for which `workflow retry` would skip each failed workflow."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, int], Hazard | None] = {}  # by ID and time of failure

    def read(self, inspector: Inspector, failures: Mapping[str, Failure]) -> dict[str, Hazard]:
        """Return the hazard of each failure that has one, by workflow ID."""
        wanted = [
            (each.id, each.failed_at)
            for each in failures.values()
            if not each.retried and (each.cause.was_handled or each.cause.diverges_at is not None)
        ]
        known = self._known = {key: self._known[key] for key in wanted if key in self._known}
        if new := dict(key for key in wanted if key not in known):
            db = inspector.db
            reader = RestartPointReader(db, inspector.harmless_steps, same_id=False)
            for each, point in reader.at_failure(list(workflows_by_id(db, list(new)).values())).items():
                facts = RerunFacts(Rerun(point, point.workflow.version, same_id=False), db.now())
                found = hazards_by((compensated, repeats_effects), facts)
                known[each, new[each]] = _with_every_way(found[0]) if found else None
        return {each: hazard for (each, _), hazard in known.items() if hazard}


def _with_every_way(hazard: Hazard) -> Hazard:
    """Return the hazard with all the commands that get past it, marking those that need a workflow ID."""
    commands = (way for way in ways_forward(hazard) if way.is_command)
    return replace(hazard, ways=tuple(replace(way, names_target=needs_named_target(way)) for way in commands))
