"""The actions on queues: pausing, resuming and editing limits."""
