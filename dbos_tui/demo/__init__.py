"""Real DBOS applications for --demo."""
