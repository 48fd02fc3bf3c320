"""Queries about queues and the work on them."""
