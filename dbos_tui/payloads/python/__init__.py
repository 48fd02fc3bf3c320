"""Python values, from pickle and jsonpickle: first a graph of what was stored, then the value tree."""
