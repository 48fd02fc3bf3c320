"""A module for each diagnosis: the rule that finds it, and its words.

`reasons.RULES` lists those about one workflow, and `reads.problems` the others.
"""
