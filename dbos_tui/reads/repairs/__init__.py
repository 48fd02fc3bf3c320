"""Reads what became of the workflows that a retry, resume, fork or rewind started."""
