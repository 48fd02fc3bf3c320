"""Tells a number that someone put in an ID from digits that a generated ID holds by chance."""

import re

SHORTEST_ID_PREFIX = 8
# A UUID or a hash with the step numbers of its children, or the time in a scheduled run's ID.
_GENERATED = (
    r"(?i)([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32,}"
    r"|\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-]\d\d:\d\d)?)([-_]\d+)*"
)


def is_chance_match(word: str, workflow_id: str, name: str | None) -> bool:
    """Return whether `word` is a number that stands only in the generated parts of this workflow's ID."""
    if not word.isdecimal() or word in (name or ""):
        return False
    if len(word) >= SHORTEST_ID_PREFIX and workflow_id.startswith(word):
        return False
    return word not in re.sub(_GENERATED, " ", workflow_id)
