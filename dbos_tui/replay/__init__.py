"""Replay: runs recorded workflows on the user's own Python code, with every step answered from the record."""
