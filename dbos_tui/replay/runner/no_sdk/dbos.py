"""Hides the SDK from processes that the user's code starts, since they would launch the real application."""

raise ImportError(
    "a process that is started during a replay may not use DBOS; give --code the module with the workflows"
)
