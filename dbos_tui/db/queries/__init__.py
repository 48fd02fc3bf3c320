"""The SQL of every read, grouped by subject."""
