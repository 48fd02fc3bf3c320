"""A terminal inspector for DBOS Transact system databases."""

__version__ = "0.2.0"
