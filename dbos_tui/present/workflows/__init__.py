"""One workflow's metadata, steps, timeline and transcript."""
