"""`workflow why`, and the facts that it shares with `problems`."""
