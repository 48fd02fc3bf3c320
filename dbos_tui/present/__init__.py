"""Data as people and scripts read it: safe text, times, columns and JSON."""
