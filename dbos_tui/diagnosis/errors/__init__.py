"""Finding the step behind an error, and grouping similar errors."""
