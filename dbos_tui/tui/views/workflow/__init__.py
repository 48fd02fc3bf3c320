"""One workflow: its steps, and the tabs beside them."""
