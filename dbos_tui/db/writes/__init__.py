"""The SQL of every write, with a file for each kind of change."""
