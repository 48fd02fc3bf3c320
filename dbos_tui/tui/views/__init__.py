"""Screens and their parts. A view asks for reads, and posts links."""
