"""Listing, searching and reading workflows."""
