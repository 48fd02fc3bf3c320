"""Formatting of one workflow's metadata, steps, step bars and transcript."""
