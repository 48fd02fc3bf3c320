"""Reads about schedules."""
