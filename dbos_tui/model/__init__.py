"""Plain data and the filter language. No I/O."""
