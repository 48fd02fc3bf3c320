"""The declared actions and the one gate that applies them."""
