"""Screens and their parts. A view starts reads, and navigates by sending routes."""
