"""When a wait becomes trouble. docs/troubleshooting.md states each of these."""

from dbos_tui.model.times import DAY, MINUTE, SECOND

SILENCE = 10 * MINUTE  # without a step, a start or any other sign of life
GRACE = MINUTE  # for an executor to act on a deadline, a delay or a message
SCHEDULE_GRACE = 2 * MINUTE  # executors look for schedules every 30 seconds, and add jitter
POLL = 3 * SECOND  # for an executor to look at its queues
RECOVERIES_WITHOUT_PROGRESS = 3
# Each restart recovers a workflow that merely waits, which matters only on the way to the SDK's limit.
RECOVERIES_REGARDLESS = 25
FAILURES_LOOK_BACK = DAY
