"""The actions on schedules: creating, pausing, resuming, deleting, triggering and backfilling."""
