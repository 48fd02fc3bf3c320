"""The values that agent frameworks store, and the conversation that they add up to. No I/O."""
