"""`workflow diff`: comparing two workflows."""
