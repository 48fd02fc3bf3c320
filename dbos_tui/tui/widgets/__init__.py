"""Parts shared by panes and screens."""
