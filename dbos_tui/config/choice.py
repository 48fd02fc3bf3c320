"""Decide which database to open, from flags, profiles, the environment and the current folder."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from dbos_tui.config.file import Config, Profile, suggestion
from dbos_tui.db.urls import parse_target
from dbos_tui.model.errors import UsageError
from dbos_tui.model.target import PostgresTarget, Target
from dbos_tui.model.thresholds import DEFAULT_THRESHOLDS, Thresholds

URL_VARIABLE = "DBOS_SYSTEM_DATABASE_URL"
JDBC_VARIABLE = "DBOS_SYSTEM_JDBC_URL"


@dataclass(frozen=True)
class ConnectionChoice:
    target: Target
    apps: tuple[str, ...] = ()
    read_only_reason: str | None = None
    profile: str | None = None
    color: str | None = None
    thresholds: Thresholds = DEFAULT_THRESHOLDS
    overrides: tuple[str, ...] = ()  # the options that replaced parts of the profile, without a password


def choose_connection(
    config: Config,
    *,
    db: str | None = None,
    schema: str | None = None,
    apps: Sequence[str] | None = None,
    profile: str | None = None,
    read_only: bool = False,
) -> ConnectionChoice | None:
    """None means that there are several profiles and nothing picks one."""
    reason = "started with --read-only" if read_only else None
    if profile is None:
        target = _target_of_surroundings(config, schema) if db is None else _named_target(config, db, schema)
        if target:
            return ConnectionChoice(target, tuple(apps or ()), reason, thresholds=config.thresholds)
    chosen = _choose_profile(config, profile)
    if chosen is None:
        return None
    if chosen.read_only:
        reason = reason or f"profile {chosen.name} is read-only"
    target = _profile_target(config, chosen, db, schema)
    overrides = (
        *(() if db is None else ("--db", target.address)),
        *(() if schema is None else (f"--schema={schema}",)),
    )
    return ConnectionChoice(
        target, tuple(apps or chosen.apps), reason, chosen.name, chosen.color, chosen.thresholds, overrides
    )


def _named_target(config: Config, url: str, schema: str | None) -> Target:
    """A printed command has no password, so a URL takes that of the same address where one is known."""
    target = parse_target(url, schema)
    if not isinstance(target, PostgresTarget) or "password" in target.options or "PGPASSWORD" in os.environ:
        return target
    for profile in (None, *config.profiles.values()):
        with suppress(UsageError):
            known = (
                _profile_target(config, profile, None, None)
                if profile
                else _target_of_surroundings(config, None)
            )
            if isinstance(known, PostgresTarget) and known.address == target.address:
                return replace(target, options={**known.options, **target.options})
    return target


def _target_of_surroundings(config: Config, schema: str | None) -> Target | None:
    """Java's variable ranks below everything, profiles included."""
    if target := _target_in(URL_VARIABLE, schema):
        return target
    from dbos_tui.config.project import project_target  # it loads the SDKs, which --db can do without

    return project_target(Path(), schema) or (None if config.profiles else _target_in(JDBC_VARIABLE, schema))


def _target_in(variable: str, schema: str | None) -> Target | None:
    url = os.environ.get(variable, "").strip()
    try:
        return parse_target(url, schema) if url else None
    except UsageError as error:
        raise UsageError(f"{variable}: {error}") from None


def _choose_profile(config: Config, name: str | None) -> Profile | None:
    name = config.default_profile if name is None else name
    if name is not None:
        if name not in config.profiles:
            raise UsageError(f"{config.path} has no such profile; {suggestion(name, config.profiles)}")
        return config.profiles[name]
    if not config.profiles:
        from dbos_tui.config.project import PROJECT_FILE

        raise UsageError(
            f"No database is named: pass --db URL, set {URL_VARIABLE}, run in a folder with "
            f"{PROJECT_FILE}, or add a profile to {config.path}. To look around first, pass --demo."
        )
    first, *others = config.profiles.values()
    return None if others else first


def _profile_target(config: Config, profile: Profile, db: str | None, schema: str | None) -> Target:
    schema = profile.schema if schema is None else schema
    if db is not None:
        return _named_target(config, db, schema)
    try:
        return parse_target(profile.expanded_url(), schema, config.path.parent)
    except UsageError as error:
        raise UsageError(f"Profile {profile.name}: {error}") from None
