"""General widgets, with no knowledge of DBOS."""
