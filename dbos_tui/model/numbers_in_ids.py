"""Tells a number that someone put in an ID from the same digits in a UUID or in a longer number."""

import re

SHORTEST_ID_PREFIX = 8
# A UUID or a hash with the step numbers of its children, or the time in a scheduled run's ID.
_GENERATED = (
    r"(?i)([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32,}"
    r"|\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-]\d\d:\d\d)?)([-_]\d+)*"
)


def is_chance_match(word: str, workflow_id: str, name: str | None) -> bool:
    """Return whether `word` is a number that this workflow's ID and name hold only by chance."""
    if not word.isdecimal():
        return False
    if len(word) >= SHORTEST_ID_PREFIX and workflow_id.startswith(word):
        return False
    numbers = re.findall(r"\d+", f"{re.sub(_GENERATED, ' ', workflow_id)} {name or ''}")
    return all(number.lstrip("0") != word.lstrip("0") for number in numbers)
