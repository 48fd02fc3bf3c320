"""Words for whether a failure group is still failing, and for what became of its retries."""

from dbos_tui.model.diagnosis import FailureGroup
from dbos_tui.model.times import DAY, HOUR, MINUTE, SECOND

# Past this, "still failing" would claim more than is known about a workflow that has hardly run since.
STILL_FAILING_FOR = HOUR


def age_text(ms: int) -> str:
    """Return a length of time in its largest whole unit, such as "6m"."""
    for unit, size in (("d", DAY), ("h", HOUR), ("m", MINUTE)):
        if ms >= size:
            return f"{ms // size}{unit}"
    return f"{max(ms // SECOND, 1)}s"


def short_state(group: FailureGroup, now: int) -> str:
    """Return a failure group's state, such as "still failing" or "stopped 6m ago".

    It is "failed 3h ago" if too little has run since to tell whether the failures have stopped.
    """
    quiet_for = now - group.last_seen
    if group.ongoing and quiet_for < STILL_FAILING_FOR:
        return "failing again" if len(group.episodes) > 1 else "still failing"
    return f"{'failed' if group.ongoing else 'stopped'} {age_text(quiet_for)} ago"


def successes_text(group: FailureGroup) -> str:
    """Return how many runs passed the failing step after a group's last failure, as "140 successes since"."""
    count = group.successes_since
    if not count:
        return "no success seen since" if group.successes_capped else "no success since"
    more = "+" if group.successes_capped else ""
    return f"{count:,}{more} {'success' if count == 1 and not more else 'successes'} since"


def failure_state(group: FailureGroup, now: int) -> str:
    """Return the group's state with its evidence, such as "stopped 6m ago, 140 successes since"."""
    state, quiet_for = short_state(group, now), now - group.last_seen
    if group.ongoing and quiet_for < STILL_FAILING_FOR:
        return f"{state}: last {age_text(quiet_for)} ago, {successes_text(group)}"
    return f"{state}, {successes_text(group)}"


def episodes_text(group: FailureGroup, now: int) -> str:
    """Return a sentence on when a group's latest burst of failures began and the previous one stopped.

    Return '' if there has been only one burst.
    """
    if len(group.episodes) < 2:
        return ""
    latest, before = group.episodes[:2]
    return (
        f"Episode {len(group.episodes)} began {age_text(now - latest.began)} ago,"
        f" with {latest.count:,} of these; the one before stopped {age_text(now - before.last_failure)} ago"
    )


def retry_outcomes(group: FailureGroup) -> str:
    """Return what became of the retries, such as "26 recovered, 2 failed again", or '' if there are none."""
    counts = {"recovered": group.recovered, "failed again": group.failed_again, "retrying": group.retrying}
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


def retries_text(group: FailureGroup) -> str:
    """Return a failure group's retries in words, such as "28 already retried: 26 recovered, 2 failed
    again".
    """
    return ": ".join(filter(None, (f"{group.retried:,} already retried", retry_outcomes(group))))
