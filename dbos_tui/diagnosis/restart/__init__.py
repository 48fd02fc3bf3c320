"""Deciding where a workflow starts again, and what it keeps."""
