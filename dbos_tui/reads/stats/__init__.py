"""`stats` and `contrast`: counts, durations and failure rates, and what sets some runs apart."""
