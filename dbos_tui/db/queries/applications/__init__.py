"""Queries about applications, their versions and their executors."""
