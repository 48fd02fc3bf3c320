"""Every write, a file per kind of change."""
