"""What happened when: counts of work over a period, and the events on the same axis."""
