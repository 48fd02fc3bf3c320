"""Queries about the steps of workflows."""
