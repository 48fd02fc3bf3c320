"""From the JSON that a person typed to a stored input or result, and what a plan says of it."""
