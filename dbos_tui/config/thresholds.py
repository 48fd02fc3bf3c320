"""The [thresholds] tables of config.toml, at its top or in a profile."""

from dataclasses import replace
from typing import Any

from dbos_tui.model.errors import UsageError
from dbos_tui.model.thresholds import Thresholds
from dbos_tui.model.times import DAY, SECOND, parse_span
from dbos_tui.model.words import nearest

_SPANS = ("silence", "grace", "schedule_grace", "growing_for", "look_back")
_LONGEST = 365 * DAY
# The types that each takes, its least and its most.
_NUMBERS: dict[str, tuple[tuple[type, ...], float, float]] = {
    "recoveries": ((int,), 1, 1_000),
    "least_runs": ((int,), 2, 200),
    "error_rate": ((int, float), 0.01, 1),
    "slowdown": ((int, float), 1.1, 1_000),
}
_OVERRIDE_TABLES = ("workflows", "queues")


def thresholds_from(table: object, where: str, inherited: Thresholds) -> Thresholds:
    """Validate a [thresholds] table, and return `inherited` with its settings applied."""
    own = _table(table, where)
    general = _settings({key: value for key, value in own.items() if key not in _OVERRIDE_TABLES}, where)
    for kind in _OVERRIDE_TABLES:
        named = general[kind] = dict(getattr(inherited, kind))
        for name, settings in _table(own.get(kind, {}), f"{where}.{kind}").items():
            named[name] = {**named.get(name, {}), **_settings(settings, f"{where}.{kind}.{name}")}
    return replace(inherited, **general)


def _table(table: object, where: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise UsageError(f"{where} must be a heading, [{where}], with thresholds under it.")
    return table


def _settings(table: object, where: str) -> dict[str, Any]:
    settings = {key: _value(key, value, f"{where}.{key}") for key, value in _table(table, where).items()}
    return settings | ({"silence_is_fixed": True} if "silence" in settings else {})


def _value(key: str, value: Any, where: str) -> Any:
    if key in _SPANS:
        span = parse_span(value.replace(" ", "")) if isinstance(value, str) else None
        if span is None or not SECOND <= span <= _LONGEST:
            raise UsageError(f'{where} must be a duration in quotes, from "1s" to "365d", such as "90m".')
        return span
    if key in _NUMBERS:
        types, least, most = _NUMBERS[key]
        if type(value) not in types or not least <= value <= most:
            kind = "number" if float in types else "whole number"
            raise UsageError(f"{where} must be a {kind} from {least:,} to {most:,}, unquoted.")
        return value
    valid = [*_SPANS, *_NUMBERS]
    if meant := nearest(key.lower(), [*valid, *_OVERRIDE_TABLES], 0.6):
        raise UsageError(f"unknown key {where}; did you mean {meant}?")
    if isinstance(value, dict):
        raise UsageError(f"unknown key {where}; a name with a dot in it needs quotes.")
    raise UsageError(f"unknown key {where}; choose from {', '.join(valid)}.")
