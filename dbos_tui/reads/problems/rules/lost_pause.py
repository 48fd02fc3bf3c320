"""The problem of a queue that was paused and is running again."""

from dbos_tui.diagnosis.facts import Facts
from dbos_tui.model.diagnosis import Code, Evidence, Problem, Remedy
from dbos_tui.model.filters import quote
from dbos_tui.model.queue_health import LostPause


def lost_pause_problem(lost: LostPause, facts: Facts) -> Problem:
    """Return the problem that a queue paused from this machine is running again.

    It is marked uncertain, since a deliberate resume from another machine looks the same.
    """
    return Problem(
        key=f"{Code.PAUSE_LOST} {lost.queue}",
        code=Code.PAUSE_LOST,
        summary=f"Queue {lost.queue} was paused {facts.ago(lost.paused_at)}, but the pause was lost:"
        " it is starting workflows again.",
        count=1,
        certain=False,
        evidence=(
            Evidence(f"This machine's log has a pause by {lost.paused_by}, and no resume", queue=lost.queue),
            Evidence(f"Its limits were last written {facts.ago(lost.overwritten_at)}"),
            Evidence("An application overwrites them when it restarts; so does a resume from elsewhere"),
        ),
        remedy=Remedy(
            "Pause it again. If it is meant to run, `queue resume` clears this", "queue pause", (lost.queue,)
        ),
        filter=f"queue:{quote(lost.queue)}",
    )
