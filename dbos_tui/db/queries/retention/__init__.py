"""Queries about what takes space, and what a prune may delete."""
