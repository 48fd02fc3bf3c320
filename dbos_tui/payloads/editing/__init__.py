"""Changing parts of a stored value in its own format, and leaving every other part as it was stored."""
