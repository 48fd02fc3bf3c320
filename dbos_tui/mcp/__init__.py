"""The reads, and the plans of actions, as tools for a coding agent."""
