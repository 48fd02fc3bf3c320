"""Generated workflow programs, and what becomes of them in an outage."""
