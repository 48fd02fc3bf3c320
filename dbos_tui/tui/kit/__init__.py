"""Widgets that know nothing of DBOS."""
