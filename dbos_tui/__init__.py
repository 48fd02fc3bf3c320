"""A terminal inspector for DBOS Transact system databases."""

__version__ = "0.1.0"
