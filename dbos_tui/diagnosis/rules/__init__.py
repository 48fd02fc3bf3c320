"""One module for each diagnosis of an unfinished workflow: the rule that finds it, and its text.

`unfinished_verdict.RULES` lists them. Rules about many workflows are in `reads.problems.rules`.
"""
