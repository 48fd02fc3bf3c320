"""Reasoning about rows, as pure functions that are given the time."""
