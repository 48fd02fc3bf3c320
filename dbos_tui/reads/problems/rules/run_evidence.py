"""Evidence that the rules on finished runs share."""

from dbos_tui.diagnosis.facts import Facts
from dbos_tui.model.diagnosis import Evidence
from dbos_tui.model.finished_runs import FinishedRun


def newest_and_first(newest: FinishedRun, first: FinishedRun, facts: Facts) -> tuple[Evidence, Evidence]:
    """Return links to the newest and the oldest of the affected runs, with when each ended."""
    return (
        Evidence(f"The newest, {newest.id}, ended {facts.ago(newest.ended)}", newest.id),
        Evidence(f"The first that was read, {first.id}, ended {facts.ago(first.ended)}", first.id),
    )
