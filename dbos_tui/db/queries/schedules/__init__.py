"""Queries about schedules and their runs."""
