"""The logic that explains workflows' states. Its functions read no database and no clock."""
