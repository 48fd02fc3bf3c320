"""Turns JSON that a person typed into a stored input or result, and describes the change for a plan."""
