"""`app drain`: waiting until a version has no unfinished work."""
