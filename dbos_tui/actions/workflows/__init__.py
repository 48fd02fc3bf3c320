"""The actions on workflows, a file for each, and what they share."""
