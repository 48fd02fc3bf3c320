"""Applies a retry, resume, fork or rewind, at once or in waves, and follows it to its end."""
