"""Generators and installers for contributors. The Makefile runs them."""
