"""Importing an exported workflow."""
