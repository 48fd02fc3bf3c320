"""The user's config.toml: profiles, saved filters, thresholds, decoders, theme and refresh interval."""

import os
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dbos_tui.config.decoders import Decoders, decoders_from
from dbos_tui.config.files import VARIABLE, read_settings_file
from dbos_tui.config.folders import config_folder
from dbos_tui.config.thresholds import thresholds_from
from dbos_tui.model.errors import UsageError
from dbos_tui.model.filters import FilterError, parse_filter
from dbos_tui.model.thresholds import DEFAULT_THRESHOLDS, Thresholds
from dbos_tui.model.words import nearest

DEFAULT_REFRESH_SECONDS = 2.0
MIN_REFRESH_SECONDS = 0.1
MAX_REFRESH_SECONDS = 3600

_KEYS = ("default_profile", "theme", "refresh_seconds", "profiles", "filters", "decoders")
_PROFILE_KEYS = ("url", "schema", "apps", "read_only", "color")


@dataclass(frozen=True)
class Profile:
    """A named connection from config.toml."""

    name: str
    url: str = field(repr=False)  # as written, with its ${VAR}s
    schema: str | None = None
    apps: tuple[str, ...] = ()
    read_only: bool | None = None  # only False lets it act on the database of a read-only profile
    color: str | None = None
    thresholds: Thresholds = DEFAULT_THRESHOLDS  # with those that it inherits
    harmless_steps: frozenset[str] = frozenset()  # likewise

    def expanded_url(self) -> str:
        """Return the URL with each ${VAR} filled in. Raise UsageError if one is not set."""
        for variable in VARIABLE.findall(self.url):
            if variable not in os.environ:
                raise UsageError(f"Its url needs the environment variable {variable}, which is not set.")
        return VARIABLE.sub(lambda match: os.environ[match[1]], self.url)


@dataclass(frozen=True)
class Config:
    path: Path
    profiles: dict[str, Profile] = field(default_factory=dict)
    filters: dict[str, str] = field(default_factory=dict)
    theme: str | None = None
    refresh_seconds: float = DEFAULT_REFRESH_SECONDS
    default_profile: str | None = None
    thresholds: Thresholds = DEFAULT_THRESHOLDS
    decoders: Decoders = field(default_factory=dict)
    harmless_steps: frozenset[str] = frozenset()


def load_config(path: Path | None = None) -> Config:
    """Read and validate config.toml. A missing file gives the defaults."""
    path = path or config_folder() / "config.toml"
    text = read_settings_file(path)
    if text is None:
        return Config(path)
    try:
        return _config(path, _parse(text))
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def suggestion(word: str, valid: Collection[str]) -> str:
    """Return `did you mean X?` for an unknown word, or else a list of the valid words."""
    if meant := nearest(word.lower(), valid, 0.6):
        return f"did you mean {meant}?"
    return f"choose from {', '.join(valid)}." if valid else "none is defined."


def _parse(text: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise UsageError(f"not valid TOML: {error}{_lookalike_hint(text, str(error))}.") from None
    except RecursionError:
        raise UsageError("values are nested too deeply.") from None


def _lookalike_hint(text: str, problem: str) -> str:
    """Return a hint if a TOML error points at a non-ASCII character, such as a pasted curly quote."""
    place = re.search(r"at line (\d+), column (\d+)", problem)
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    return "" if found.isascii() else f"; retype the {unicodedata.name(found, 'character').lower()} there"


def _config(path: Path, document: dict[str, Any]) -> Config:
    for key in _PROFILE_KEYS:
        if key in document:
            raise UsageError(f"{key} belongs under a heading such as [profiles.prod].")
    _check_keys(document, (*_KEYS, "thresholds", "steps"), "")
    general = thresholds_from(document.get("thresholds", {}), "thresholds", DEFAULT_THRESHOLDS)
    harmless = _harmless_steps(document, "")
    profiles = {
        name: _profile(name, table, general, harmless) for name, table in _table(document, "profiles").items()
    }
    default = _optional_text(document, "default_profile")
    if default is not None and default not in profiles:
        raise UsageError(f"default_profile {default!r} is not a profile; {suggestion(default, profiles)}")
    seconds = document.get("refresh_seconds", DEFAULT_REFRESH_SECONDS)
    if type(seconds) not in (int, float) or not MIN_REFRESH_SECONDS <= seconds <= MAX_REFRESH_SECONDS:
        raise UsageError(
            f"refresh_seconds must be a number from {MIN_REFRESH_SECONDS} to {MAX_REFRESH_SECONDS}, unquoted."
        )
    filters = {name: _text(text, f"filters.{name}") for name, text in _table(document, "filters").items()}
    for name in filters:
        _check_filter(name, filters)
    theme, decoders = _optional_text(document, "theme"), decoders_from(_table(document, "decoders"))
    return Config(path, profiles, filters, theme, float(seconds), default, general, decoders, harmless)


def _check_filter(name: str, filters: dict[str, str]) -> None:
    try:
        expanded = parse_filter(filters[name], filters).text
    except FilterError as mistake:
        raise UsageError(f"filters.{name}: {mistake}") from None
    if expanded != filters[name].strip():
        raise UsageError(f"filters.{name} uses a saved filter; write out its terms instead.")


def _profile(name: str, table: object, thresholds: Thresholds, harmless: frozenset[str]) -> Profile:
    where = f"profiles.{name}."
    if not isinstance(table, dict):
        raise UsageError(f"profiles.{name} must be a heading, [profiles.{name}], with a url under it.")
    for key in _KEYS:
        if key in table:
            raise UsageError(f"{where}{key} is not part of a profile; move it above the first heading.")
    _check_keys(table, (*_PROFILE_KEYS, "thresholds", "steps"), where)
    if "url" not in table:
        raise UsageError(f"{where}url is missing.")
    apps = table.get("apps", [])
    read_only = table.get("read_only")
    if not isinstance(read_only, bool | None):
        raise UsageError(f"{where}read_only must be true or false, without quotes.")
    color = _optional_text(table, "color", where)
    return Profile(
        name=name,
        url=_text(table["url"], f"{where}url"),
        schema=_optional_text(table, "schema", where),
        apps=tuple(_text(app, f"{where}apps") for app in (apps if isinstance(apps, list) else [apps])),
        read_only=read_only,
        color=color and _color(color.lower(), f"{where}color"),
        thresholds=thresholds_from(table.get("thresholds", {}), f"{where}thresholds", thresholds),
        harmless_steps=harmless | _harmless_steps(table, where),
    )


def _harmless_steps(parent: dict[str, Any], where: str) -> frozenset[str]:
    table = _table(parent, "steps")
    _check_keys(table, ("harmless",), f"{where}steps.")
    names = table.get("harmless", [])
    return frozenset(
        _text(name, f"{where}steps.harmless") for name in (names if isinstance(names, list) else [names])
    )


def _color(color: str, key: str) -> str:
    from rich.color import ANSI_COLOR_NAMES

    if color in ANSI_COLOR_NAMES or re.fullmatch("#[0-9a-f]{6}", color):
        return color
    meant = nearest(color, ANSI_COLOR_NAMES, 0.6) or "red"
    raise UsageError(f"{key} {color!r} is not a colour; use #rrggbb or a name such as {meant}.")


def _check_keys(table: dict[str, Any], valid: Collection[str], where: str) -> None:
    for key in table:
        if key not in valid:
            raise UsageError(f"unknown key {where}{key}; {suggestion(key, valid)}")


def _table(document: dict[str, Any], key: str) -> dict[str, Any]:
    table = document.get(key, {})
    if not isinstance(table, dict):
        raise UsageError(f"{key} must be a table, under a heading in single square brackets.")
    return table


def _optional_text(table: dict[str, Any], key: str, where: str = "") -> str | None:
    return _text(table[key], where + key) if key in table else None


def _text(value: object, key: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise UsageError(f"{key} must be text in quotes, and not empty.")
    return value
