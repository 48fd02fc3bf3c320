"""Connecting to Postgres: its driver, catalog, errors and connection settings."""
