"""Small pieces of English for messages."""

from collections.abc import Iterable, Sequence


def count_of(number: int, noun: str, plural: str | None = None) -> str:
    """Return a number with its noun: `1 step`, `1,200 steps`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def application(name: str | None) -> str:
    """Return `application NAME`, or `the application` if it has no name."""
    return f"application {name}" if name else "the application"


def short_version(name: str | None) -> str:
    """Return a version's name, cut to seven characters if it is a hash that an SDK computed."""
    name = name or ""
    return name[:7] if len(name) in (32, 40, 64) and not name.strip("0123456789abcdef") else name


def per_minute(rate: float) -> str:
    """Format a rate as a bare number: whole from 10 up, and two significant digits below."""
    return f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """Join the first `most` names and count the rest: `a, b, c and 7 more`."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def listed_briefly(names: Sequence[str], room: int = 48) -> str:
    """Join up to three names, as many as fit in `room` characters, and count the rest."""
    fitting = sum(len(", ".join(names[:count])) <= room for count in (2, 3))
    return listed(names, 1 + fitting)


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.0) -> str | None:
    """Return the choice most similar to `word`, or None if none reaches the `cutoff` similarity."""
    from difflib import get_close_matches

    return next(iter(get_close_matches(word[:100], list(choices), n=1, cutoff=cutoff)), None)


def did_you_mean(word: str, choices: Iterable[str], cutoff: float, otherwise: str = "") -> str:
    """Return `; did you mean 'x'?` for the closest choice, or `; ` and `otherwise` if none is close."""
    guess = nearest(word, choices, cutoff)
    return f"; did you mean '{guess}'?" if guess else otherwise and f"; {otherwise}"
