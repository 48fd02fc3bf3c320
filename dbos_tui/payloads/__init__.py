"""Stored text to one value tree."""
