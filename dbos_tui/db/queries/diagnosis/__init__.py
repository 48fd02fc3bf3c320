"""Queries that supply the facts for `workflow why` and `problems`."""
