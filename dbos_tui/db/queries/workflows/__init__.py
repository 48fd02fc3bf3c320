"""Queries that find and read workflows."""
