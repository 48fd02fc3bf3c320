"""Formatting of data for people and scripts: table columns, lines of text and JSON."""
