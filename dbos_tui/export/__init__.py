"""The export file."""
