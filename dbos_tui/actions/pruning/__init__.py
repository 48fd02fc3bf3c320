"""Deleting old workflows and orphaned rows, in any number. docs/retention.md gives the rules."""
