"""The cron grammars of the TypeScript, Go, Java and Rust SDKs, read into sets of values."""

import re
from dataclasses import dataclass

from dbos_tui.model.errors import UsageError

NICKNAMES = {
    "@yearly": "0 0 0 1 1 *",
    "@annually": "0 0 0 1 1 *",
    "@monthly": "0 0 0 1 * *",
    "@weekly": "0 0 0 * * 0",
    "@daily": "0 0 0 * * *",
    "@midnight": "0 0 0 * * *",
    "@hourly": "0 0 * * * *",
}
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "sunday monday tuesday wednesday thursday friday saturday"

_RANGE = re.compile(r"(?:(\*)|([0-9]+)(?:-([0-9]+))?)(?:/([0-9]+))?")
_DAY_RULE = re.compile(r"lw?|l-(?:[12]?[0-9]|30)|(?:[1-9]|[12][0-9]|3[01])w")
_WEEKDAY_RULE = re.compile(r"[0-7](?:l|#[1-5])")
_DURATION_PART = re.compile(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h)")
_UNIT_MS = {"ns": 1e-6, "us": 1e-3, "µs": 1e-3, "ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000}
_LONGEST_GO_DURATION_MS = 2**63 // 10**6


@dataclass(frozen=True)
class CronDialect:
    """The features and quirks of one SDK's cron library."""

    field_counts: tuple[int, ...] = (5, 6)
    either_day: bool = False  # with both day fields set, one match is enough
    extensions: bool = True  # L, W, # and 7 for Sunday
    open_steps: bool = False  # 5/10 means 5-59/10
    wrapping_ranges: bool = False  # 22-2 passes midnight
    steps_are_multiples: bool = False  # 1-9/2 means 2,4,6,8
    seven_becomes_zero: bool = False  # before ranges are read, so that 5-7 means 0-5
    cron_utils: bool = False  # the habits of Java's library, each noted where it applies
    croniter: bool = False  # the croniter library parses it, and the other flags do not apply


@dataclass(frozen=True)
class CronField:
    """One parsed field of a cron expression."""

    values: tuple[int, ...]  # ascending
    rules: frozenset[str]  # what depends on the month: l, lw, l-2, 15w, 5l, 5#2
    is_star: bool


@dataclass(frozen=True)
class _Kind:
    name: str
    low: int
    high: int
    words: str = ""
    rule: re.Pattern[str] | None = None


_WEEKDAY = _Kind("day of the week", 0, 6, _WEEKDAYS, _WEEKDAY_RULE)
_KINDS = (
    _Kind("second", 0, 59),
    _Kind("minute", 0, 59),
    _Kind("hour", 0, 23),
    _Kind("day of the month", 1, 31, rule=_DAY_RULE),
    _Kind("month", 1, 12, _MONTHS),
    _WEEKDAY,
)


def split_fields(expression: str, counts: tuple[int, ...]) -> list[str]:
    """Return the expression's fields in lower case, starting with seconds."""
    fields = NICKNAMES.get(expression.lower(), expression.lower()).split()
    if len(fields) not in counts:
        raise UsageError(f"it needs {' or '.join(map(str, counts))} fields and has {len(fields)}")
    return ["0", *fields] if len(fields) == 5 else fields


def parse_fields(expression: str, dialect: CronDialect) -> list[CronField]:
    """Parse an expression into its six fields, starting with seconds. Raise UsageError if it is invalid."""
    texts = split_fields(expression, dialect.field_counts)
    return [_field(text, kind, dialect) for text, kind in zip(texts, _KINDS, strict=True)]


def as_older_python(expression: str) -> str:
    """Return the expression rewritten to mean what DBOS 2 for Python takes it to.

    There a full week is *, 5-5 is 5, and with seconds sat-sun loses Sunday.
    """
    fields = split_fields(expression, (5, 6, 7))
    fields[5] = _numbered(fields[5], _WEEKDAY)
    if fields[5] in ("0-6", "1-7", "1-0") and fields[3] != "?":
        fields[5] = "*"
    if len(expression.split()) > 5:
        fields[5] = re.sub("-[07]", "-6", fields[5])
    return re.sub(r"\b(\w+)-\1\b(?!/)", r"\1", " ".join(fields))


def split_zone(expression: str) -> tuple[str, str | None]:
    """Return the expression without Go's leading `CRON_TZ=`, and the zone that it names."""
    match = re.match(r"(?:CRON_)?TZ=(\S+)\s+", expression)
    return (expression[match.end() :], match[1]) if match else (expression, None)


def every_ms(expression: str) -> int | None:
    """Return the interval of Go's `@every 1h30m` in ms, or None for other text. It is whole seconds."""
    if not expression.startswith("@every "):
        return None
    duration = expression.removeprefix("@every ")
    total = sum(float(number) * _UNIT_MS[unit] for number, unit in _DURATION_PART.findall(duration))
    if _DURATION_PART.sub("", duration) or total > _LONGEST_GO_DURATION_MS:
        raise UsageError("@every needs a duration such as 90s or 1h30m")
    return max(round(total) // 1000, 1) * 1000


def _field(text: str, kind: _Kind, dialect: CronDialect) -> CronField:
    if dialect.seven_becomes_zero and kind is _WEEKDAY:
        text = text.replace("7", "0", 1)
    if dialect.steps_are_multiples:
        return _field_of_multiples(text, kind)
    values: set[int] = set()
    rules = set()
    terms = _numbered(text, kind).replace("?", "*").split(",")
    for term in terms:
        if dialect.extensions and kind is _WEEKDAY and term == "l":
            values.add(0)
        elif dialect.extensions and kind.rule and kind.rule.fullmatch(term):
            rules.add(term.replace("7", "0") if kind is _WEEKDAY else term)
        elif (expanded := _expand(term, kind, dialect)) is not None:
            values.update(expanded)
        else:
            raise UsageError(f"{text!r} is not a valid {kind.name} ({kind.low}-{kind.high})")
    return CronField(tuple(sorted(values)), frozenset(rules), "*" in terms or "*/1" in terms)


def _field_of_multiples(text: str, kind: _Kind) -> CronField:
    """Parse a field as TypeScript 4 does: ignore W and #, sort range ends, and keep multiples of the step."""
    terms, _, step = re.sub("(?<=[0-9])(w|l|#[0-9])", "", _numbered(text, kind)).partition("/")
    terms = re.sub("([0-9]+)-([0-9]+)", lambda ends: "-".join(sorted(ends.groups(), key=int)), terms)
    listed = _field(terms, kind, CronDialect())
    divisor = int(step) if step.isdecimal() else int(not step)
    values = tuple(value for value in listed.values if divisor and value % divisor == 0)
    if not values or re.search("[?l]", terms):
        raise UsageError(f"{text!r} is not a valid {kind.name}")
    return CronField(values, frozenset(), listed.is_star)


def _numbered(text: str, kind: _Kind) -> str:
    """Return the text with month or weekday names replaced by their numbers."""
    for number, word in enumerate(kind.words.split(), kind.low):
        text = text.replace(word, str(number)).replace(word[:3], str(number))
    return text


def _expand(term: str, kind: _Kind, dialect: CronDialect) -> list[int] | None:
    """Return the values of one term such as `1-9/2`, or None if it is invalid."""
    match = _RANGE.fullmatch(term)
    if match is None:
        return None
    star, start, end, stride = match.groups()
    step = int(stride or 1)
    high = 7 if kind is _WEEKDAY and dialect.extensions else kind.high
    if star:
        first, last = kind.low, kind.high
    elif stride and not end:
        if not dialect.open_steps:
            return None
        first, last = int(start), high
    else:
        first, last = int(start), int(end or start)
    if step == 0 or min(first, last) < kind.low or max(first, last) > high:
        return None
    size = kind.high - kind.low + 1
    if first > last:
        if dialect.wrapping_ranges or (dialect.cron_utils and kind is _WEEKDAY):
            last += size
        elif dialect.cron_utils and kind.low == 1:  # a backward range of dates keeps only its start
            last = first
        else:
            return None
    return [(value - kind.low) % size + kind.low for value in range(first, last + 1, step)]
