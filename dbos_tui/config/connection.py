"""Decide which database to open, from flags, profiles, the environment and the current folder."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from dbos_tui.config.file import Config, Profile, ProfileCode
from dbos_tui.config.files import PROJECT_FILE, read_settings_file
from dbos_tui.config.read_only import protecting_profile
from dbos_tui.config.toml_values import suggestion
from dbos_tui.config.variables import DOTENV_FILE, Variables
from dbos_tui.db.urls import parse_target
from dbos_tui.model.errors import Unreachable, UsageError
from dbos_tui.model.preferences import NO_PREFERENCES, Preferences
from dbos_tui.model.target import PostgresTarget, SqliteTarget, Target
from dbos_tui.model.thresholds import DEFAULT_THRESHOLDS, Thresholds
from dbos_tui.model.words import listed

if TYPE_CHECKING:
    from dbos_tui.config.project import Project

URL_VARIABLE = "DBOS_SYSTEM_DATABASE_URL"
JDBC_VARIABLE = "DBOS_SYSTEM_JDBC_URL"


@dataclass(frozen=True)
class ConnectionChoice:
    """The database to open, with the settings that apply to it and where its URL came from."""

    target: Target
    apps: tuple[str, ...] = ()
    read_only_reason: str | None = None
    profile: str | None = None
    color: str | None = None
    thresholds: Thresholds = DEFAULT_THRESHOLDS
    overrides: tuple[str, ...] = ()  # the options that replaced parts of the profile, without a password
    origin: str | None = None  # where its URL came from, if that was not typed
    caveat: str | None = None  # why it may be another database than was meant
    skips_decoders: bool = False  # some are configured, and would give failure groups other names
    harmless_steps: frozenset[str] = frozenset()
    preferences: Preferences = NO_PREFERENCES
    code: ProfileCode | None = None

    @property
    def warning(self) -> str | None:
        """Return a warning if this may be another database than the user meant."""
        return self.caveat and f"opening {self.target.label}, from {self.origin}; {self.caveat}"

    @property
    def url_source(self) -> str | None:
        """Return where the URL came from, for a plan. None if it was typed in full."""
        filled_in = self.target.filled_in_from if isinstance(self.target, PostgresTarget) else ()
        if not filled_in:
            return self.origin
        return f"{self.origin or '--db'}, with {listed(filled_in)}: {self.target.label}"

    @contextmanager
    def origin_in_errors(self) -> Iterator[None]:
        """Add where the URL came from to any Unreachable error raised in the block."""
        try:
            yield
        except Unreachable as error:
            if self.origin is None:
                raise
            source = "; ".join(filter(None, (f"This database comes from {self.origin}", self.caveat)))
            raise Unreachable(f"{str(error).removesuffix('.')}. {source}.") from None


def choose_connection(
    config: Config,
    *,
    db: str | None = None,
    schema: str | None = None,
    apps: Sequence[str] | None = None,
    profile: str | None = None,
    read_only: bool = False,
) -> ConnectionChoice | None:
    """Return the database to open, or None if there are several profiles and none was picked."""
    reason = "started with --read-only" if read_only else None
    if profile is None:
        found = (
            _from_environment(config, schema)
            if db is None
            else ConnectionChoice(_target_for_url(config, db, schema))
        )
        if found:
            reason = reason or _why_protected(config, found.target)
            return replace(
                found,
                apps=tuple(apps or ()),
                read_only_reason=reason,
                thresholds=config.thresholds,
                harmless_steps=config.harmless_steps,
                preferences=config.preferences,
            )
    chosen = _choose_profile(config, profile)
    if chosen is None:
        return None
    if chosen.read_only:
        reason = reason or f"profile {chosen.name} is read-only"
    target = _profile_target(config, chosen, db, schema)
    if db is not None or schema is not None or chosen.read_only is not False:
        reason = reason or _why_protected(config, target)
    overrides = (
        *(() if db is None else ("--db", target.address)),
        *(() if schema is None else (f"--schema={schema}",)),
    )
    origin = f"the profile {chosen.name}" if db is None else None
    return ConnectionChoice(
        target,
        tuple(apps or chosen.apps),
        reason,
        chosen.name,
        chosen.color,
        chosen.thresholds,
        overrides,
        origin,
        harmless_steps=chosen.harmless_steps,
        preferences=chosen.preferences,
        code=chosen.code,
    )


def _why_protected(config: Config, target: Target) -> str | None:
    """Return a message that refuses actions if a read-only profile names this same database, or else None."""
    if profile := protecting_profile(config, target):
        return (
            f"this is the database of the read-only profile {profile.name};"
            " only a profile with read_only = false can act on it"
        )
    return None


def _target_for_url(config: Config, url: str, schema: str | None) -> Target:
    """Parse a URL. If it has no password, take one from a known connection with the same address.

    This lets printed commands work, since they leave the password out.
    """
    target = parse_target(url, schema)
    if not isinstance(target, PostgresTarget) or "password" in target.options or "PGPASSWORD" in os.environ:
        return target
    for profile in (None, *config.profiles.values()):
        with suppress(UsageError):
            nearby = None if profile else _from_environment(config, None)
            known = _profile_target(config, profile, None, None) if profile else nearby and nearby.target
            if isinstance(known, PostgresTarget) and known.address == target.address:
                options = {**known.options, **target.options}
                return replace(target, options=options, password_command=known.password_command)
    return target


def _from_environment(config: Config, schema: str | None) -> ConnectionChoice | None:
    """Return the database named by environment variables or the current folder's project, if any.

    Java's variable and a lone .env are used only when there are no profiles.
    """

    def from_variable(variable: str, *, in_file: bool = False) -> ConnectionChoice | None:
        url = ((Variables(Path()).in_file if in_file else os.environ).get(variable) or "").strip()
        origin = f"{variable} in {DOTENV_FILE}" if in_file else variable
        try:
            found = ConnectionChoice(parse_target(url, schema), origin=origin) if url else None
        except UsageError as error:
            raise UsageError(f"{origin}: {error}") from None
        if found is None or schema is not None or not isinstance(found.target, PostgresTarget):
            return found
        try:
            project = _project_here()
            return replace(found, target=parse_target(url, project.schema() if project else None))
        except UsageError as error:
            return replace(
                found, caveat=f"the default schema is assumed, because of {str(error).rstrip('.')}"
            )

    def dotenv_names_another(target: Target) -> bool:
        with suppress(UsageError):  # what is not opened need not be valid
            other = from_variable(URL_VARIABLE, in_file=True)
            return other is not None and other.target.address != target.address
        return False

    if found := from_variable(URL_VARIABLE):
        return found
    if project := _project_here():
        target = project.target(schema)
        is_absent = (
            not project.names_database and isinstance(target, SqliteTarget) and not target.path.exists()
        )
        caveats = [project.unset_in_words]
        if not project.names_database and dotenv_names_another(target):
            caveats.append(f"{URL_VARIABLE} in {DOTENV_FILE} names another database, which --db would open")
        found = from_variable(URL_VARIABLE, in_file=True) if is_absent and not config.profiles else None
        caveat = "; ".join(filter(None, caveats)) or None
        return found or ConnectionChoice(target, origin=project.origin, caveat=caveat)
    return (
        None if config.profiles else from_variable(JDBC_VARIABLE) or from_variable(URL_VARIABLE, in_file=True)
    )


def _project_here() -> "Project | None":
    """Return the DBOS project in the current folder, if there is one."""
    if (text := read_settings_file(Path(PROJECT_FILE))) is None:
        return None
    from dbos_tui.config.project import Project  # it loads the SDKs, which slows the start

    return Project(Path(), text)


def _choose_profile(config: Config, name: str | None) -> Profile | None:
    name = config.default_profile if name is None else name
    if name is not None:
        if name not in config.profiles:
            raise UsageError(f"{config.path} has no such profile; {suggestion(name, config.profiles)}")
        return config.profiles[name]
    if not config.profiles:
        raise UsageError(
            f"No database is named: pass --db URL, set {URL_VARIABLE}, run in a folder with "
            f"{PROJECT_FILE}, or add a profile to {config.path}. To look around first, pass --demo."
        )
    first, *others = config.profiles.values()
    return None if others else first


def _profile_target(config: Config, profile: Profile, db: str | None, schema: str | None) -> Target:
    schema = profile.schema if schema is None else schema
    if db is not None:
        return _target_for_url(config, db, schema)
    try:
        return _with_password_command(
            parse_target(profile.expanded_url(), schema, config.path.parent), profile
        )
    except UsageError as error:
        raise UsageError(f"Profile {profile.name}: {error}") from None


def _with_password_command(target: Target, profile: Profile) -> Target:
    if profile.password_command is None:
        return target
    if not isinstance(target, PostgresTarget):
        raise UsageError("Its password_command is for Postgres, and its url names a file.")
    if "password" in target.options:
        raise UsageError("It has both a password in its url and a password_command; keep one.")
    return replace(target, password_command=profile.password_command)
