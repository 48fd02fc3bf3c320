"""The user's config.toml: profiles, saved filters, thresholds, decoders, theme and refresh interval."""

import os
import re
import unicodedata
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dbos_tui.config.decoders import Decoders, decoders_from
from dbos_tui.config.files import VARIABLE, read_settings_file
from dbos_tui.config.folders import config_folder
from dbos_tui.config.preferences import PREFERENCE_TABLES, preferences_from
from dbos_tui.config.profile_urls import with_variables
from dbos_tui.config.thresholds import thresholds_from
from dbos_tui.config.toml_values import (
    check_keys,
    command_words,
    only_list_in,
    optional_text,
    required_text,
    suggestion,
    table_at,
    text_list,
)
from dbos_tui.model.errors import UsageError
from dbos_tui.model.filters import FilterError, parse_filter
from dbos_tui.model.preferences import NO_PREFERENCES, Preferences
from dbos_tui.model.target import PasswordCommand
from dbos_tui.model.thresholds import DEFAULT_THRESHOLDS, Thresholds
from dbos_tui.model.words import nearest

DEFAULT_REFRESH_SECONDS = 2.0
MIN_REFRESH_SECONDS = 0.1
MAX_REFRESH_SECONDS = 3600

_KEYS = ("default_profile", "theme", "refresh_seconds", "profiles", "filters", "decoders")
_PROFILE_KEYS = ("url", "schema", "apps", "read_only", "color", "code", "python", "password_command")
_INHERITED_TABLES = ("thresholds", "steps", *PREFERENCE_TABLES)


@dataclass(frozen=True)
class ProfileCode:
    """The application code that a profile names for replay."""

    target: str  # a file, a module, or module:function
    python: str | None
    folder: Path  # config.toml's, which relative names start from, so that the current folder names no code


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
    preferences: Preferences = NO_PREFERENCES  # likewise
    code: ProfileCode | None = None
    password_command: PasswordCommand | None = None

    def expanded_url(self) -> str:
        """Return the URL with each ${VAR} filled in. Raise UsageError if one is not set."""
        for variable in VARIABLE.findall(self.url):
            if variable not in os.environ:
                raise UsageError(f"Its url needs the environment variable {variable}, which is not set.")
        return with_variables(self.url, lambda name: os.environ[name])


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
    preferences: Preferences = NO_PREFERENCES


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
    check_keys(document, (*_KEYS, *_INHERITED_TABLES), "")
    seconds = document.get("refresh_seconds", DEFAULT_REFRESH_SECONDS)
    if type(seconds) not in (int, float) or not MIN_REFRESH_SECONDS <= seconds <= MAX_REFRESH_SECONDS:
        raise UsageError(
            f"refresh_seconds must be a number from {MIN_REFRESH_SECONDS} to {MAX_REFRESH_SECONDS}, unquoted."
        )
    filters = {
        name: required_text(text, f"filters.{name}") for name, text in table_at(document, "filters").items()
    }
    for name in filters:
        _check_filter(name, filters)
    general = Config(
        path,
        filters=filters,
        theme=optional_text(document, "theme"),
        refresh_seconds=float(seconds),
        thresholds=thresholds_from(document.get("thresholds", {}), "thresholds", DEFAULT_THRESHOLDS),
        decoders=decoders_from(table_at(document, "decoders")),
        harmless_steps=_harmless_steps(document, ""),
        preferences=preferences_from(document, "", NO_PREFERENCES, filters),
    )
    profiles = {
        name: _profile(name, table, general) for name, table in table_at(document, "profiles").items()
    }
    default = optional_text(document, "default_profile")
    if default is not None and default not in profiles:
        raise UsageError(f"default_profile {default!r} is not a profile; {suggestion(default, profiles)}")
    return replace(general, profiles=profiles, default_profile=default)


def _check_filter(name: str, filters: dict[str, str]) -> None:
    try:
        expanded = parse_filter(filters[name], filters).text
    except FilterError as mistake:
        raise UsageError(f"filters.{name}: {mistake}") from None
    if expanded != filters[name].strip():
        raise UsageError(f"filters.{name} uses a saved filter; write out its terms instead.")


def _profile(name: str, table: object, general: Config) -> Profile:
    where = f"profiles.{name}."
    if not isinstance(table, dict):
        raise UsageError(f"profiles.{name} must be a heading, [profiles.{name}], with a url under it.")
    for key in _KEYS:
        if key in table:
            raise UsageError(f"{where}{key} is not part of a profile; move it above the first heading.")
    check_keys(table, (*_PROFILE_KEYS, *_INHERITED_TABLES), where)
    if "url" not in table:
        raise UsageError(f"{where}url is missing.")
    read_only = table.get("read_only")
    if not isinstance(read_only, bool | None):
        raise UsageError(f"{where}read_only must be true or false, without quotes.")
    color, code, python = (optional_text(table, key, where) for key in ("color", "code", "python"))
    if python and not code:
        raise UsageError(f"{where}python is only for replay, and needs {where}code.")
    return Profile(
        name=name,
        url=required_text(table["url"], f"{where}url"),
        schema=optional_text(table, "schema", where),
        apps=text_list(table.get("apps", []), f"{where}apps"),
        read_only=read_only,
        color=color and _color(color.lower(), f"{where}color"),
        thresholds=thresholds_from(table.get("thresholds", {}), f"{where}thresholds", general.thresholds),
        harmless_steps=general.harmless_steps | _harmless_steps(table, where),
        preferences=preferences_from(table, where, general.preferences, general.filters),
        code=ProfileCode(code, python, general.path.parent) if code else None,
        password_command=_password_command(table, where, general.path.parent),
    )


def _password_command(table: dict[str, Any], where: str, folder: Path) -> PasswordCommand | None:
    if "password_command" not in table:
        return None
    words = command_words(table["password_command"], f"{where}password_command", '["pass", "show", "shop"]')
    return PasswordCommand(words, folder)


def _harmless_steps(parent: dict[str, Any], where: str) -> frozenset[str]:
    return frozenset(only_list_in(parent, "steps", "harmless", where) or ())


def _color(color: str, key: str) -> str:
    from rich.color import ANSI_COLOR_NAMES

    if color in ANSI_COLOR_NAMES or re.fullmatch("#[0-9a-f]{6}", color):
        return color
    meant = nearest(color, ANSI_COLOR_NAMES, 0.6) or "red"
    raise UsageError(f"{key} {color!r} is not a colour; use #rrggbb or a name such as {meant}.")
