"""`metrics`: gauges for Prometheus."""
