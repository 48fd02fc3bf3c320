"""Durable objects: the list, and one object with its state and calls."""
