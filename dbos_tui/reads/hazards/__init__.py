"""Reads the facts from which actions work out their hazards."""
