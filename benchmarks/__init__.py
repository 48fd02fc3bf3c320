"""The benchmark that `make bench` runs. docs/performance.md gives the method."""
