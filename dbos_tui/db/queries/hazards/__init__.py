"""Queries that supply the facts for judging whether a workflow can safely run again."""
