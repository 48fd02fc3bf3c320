"""`problems` and `failures`: what needs attention now."""
