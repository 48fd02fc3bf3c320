"""Payloads as JSON, as text, and as lines for the viewer."""
