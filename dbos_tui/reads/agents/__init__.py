"""Reads about the runs of AI agents."""
