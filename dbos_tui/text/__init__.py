"""Safe text, units, wrapping and columns."""
