"""The hazard rules. Each is a named, pure function of facts that were read beforehand."""
