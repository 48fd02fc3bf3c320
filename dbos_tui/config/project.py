"""The system database of the DBOS project in a folder, found the way its SDK finds it."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from dbos_tui.config.files import PROJECT_FILE, VARIABLE, read_settings_file
from dbos_tui.config.variables import DOTENV_FILE, Variables
from dbos_tui.db.urls import parse_target, with_database
from dbos_tui.model.errors import UsageError
from dbos_tui.model.target import PostgresTarget, Target
from dbos_tui.model.words import listed
from dbos_tui.sdk.declaration import DefaultDatabase
from dbos_tui.sdk.languages import SDKS

_GO_VARIABLE = re.compile(VARIABLE.pattern + r"|\$(\w+)")
# What the environment leaves unset is filled in after parsing, so that only the variables in use matter.
_DEFERRED = re.compile("\ue000([^\ue001]*)\ue001")
_PROJECTS = sorted((sdk.project for sdk in SDKS if sdk.project), key=lambda rules: -rules.precedence)
# The keys of the `database:` block of early releases, by libpq's names for them.
_BLOCK_KEYS = {"host": "hostname", "port": "port", "user": "username", "password": "password"}
_SERVER_DEFAULTS = {"host": "localhost", "port": "5432", "user": "postgres", "password": "dbos"}


class Project:
    """A folder's dbos-config.yaml."""

    def __init__(self, folder: Path, text: str) -> None:
        self._folder, self._source = folder, text
        self.variables = Variables(folder)
        self.names_database = True  # False once `target` has had to use the SDK's default

    @property
    def origin(self) -> str:
        """Return a phrase that says where the database URL came from."""
        filled = self.variables.from_file
        origin = PROJECT_FILE if self.names_database else f"the SDK's default for {PROJECT_FILE}"
        return f"{origin}, with {listed(filled)} from {DOTENV_FILE}" if filled else origin

    @property
    def unset_in_words(self) -> str | None:
        """Return a sentence naming the variables that were needed but not set, if any."""
        unset = self.variables.unset
        verb = "is" if len(unset) == 1 else "are"
        return f"{listed(unset)} {verb} not set, in the environment or in {DOTENV_FILE}" if unset else None

    def schema(self) -> str | None:
        with self._file_name_in_errors():
            return self._text("system_database_schema_name") or None

    def target(self, schema: str | None) -> Target:
        """Return the system database that the project's SDK would open."""
        schema = self.schema() if schema is None else schema
        with self._file_name_in_errors():
            return self._target(schema)

    @contextmanager
    def _file_name_in_errors(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            unset = f" {self.unset_in_words}." if self.variables.unset else ""
            raise UsageError(f"{PROJECT_FILE}: {error}{unset}") from None

    @cached_property
    def _document(self) -> dict[Any, Any]:
        return _parse(
            VARIABLE.sub(lambda match: os.environ.get(match[1], f"\ue000{match[1]}\ue001"), self._source)
        )

    def _text(self, key: str, within: dict[Any, Any] | None = None) -> str:
        text = _text(self._document if within is None else within, key)
        return _DEFERRED.sub(lambda match: self.variables.value_of(match[1]), text).strip()

    def _target(self, schema: str | None) -> Target:
        folder, default = self._folder, _default_database(self._text("language"), self._folder)
        if url := self._text("system_database_url"):
            return parse_target(url, schema, folder)
        if default is DefaultDatabase.DATABASE_URL:
            # Go expands each value after parsing, and $VAR as well as ${VAR}.
            written = _text(_parse(self._source), "database_url")
            if url := _GO_VARIABLE.sub(lambda match: self.variables.value_of(match[1] or match[2]), written):
                return parse_target(url, schema, folder)
            raise UsageError("database_url is empty, and Go has no default; set it, or pass --db URL.")
        block = self._database_block()
        if url := self._text("database_url"):
            return _system_database_for(parse_target(url, schema, folder), self._text("sys_db_name", block))
        self.names_database = bool(block)
        if block or default is DefaultDatabase.LOCAL_POSTGRES:
            return parse_target(self._url_from_parts(block), schema)
        return parse_target(f"./{_database_name(self._text('name'))}.sqlite", schema, folder)

    def _database_block(self) -> dict[str, str]:
        """Return the `database:` block if it has connection settings, and not only migration commands."""
        block = self._document.get("database")
        given = {k: str(v) for k, v in block.items() if v is not None} if isinstance(block, dict) else {}
        return given if given.keys() & {*_BLOCK_KEYS.values(), "app_db_name", "sys_db_name"} else {}

    def _url_from_parts(self, block: dict[str, str]) -> str:
        options = {
            key: self._text(_BLOCK_KEYS[key], block) or os.environ.get(f"PG{key.upper()}") or default
            for key, default in _SERVER_DEFAULTS.items()
        }
        if authority := self._text("ssl_ca", block):
            options |= {"sslmode": "verify-full", "sslrootcert": str(self._folder / authority)}
        elif self._text("ssl", block).lower() == "true":
            options["sslmode"] = "require"
        options["dbname"] = (
            self._text("sys_db_name", block) or f"{self._application_database(block)}_dbos_sys"
        )
        return "postgresql://?" + urlencode(options, errors="replace", quote_via=quote)

    def _application_database(self, block: dict[str, str]) -> str:
        named = self._text("app_db_name", block)
        return named or _database_name(self._text("name") or _package_name(self._folder))


def _parse(text: str) -> dict[Any, Any]:
    import yaml

    try:
        document = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        # The parser's own message quotes the line, password and all.
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise UsageError(f"not valid YAML{place}{_no_break_space_hint(text)}.") from None
    if not isinstance(document, dict | None):
        raise UsageError(
            f"expected lines such as 'name: shop' and 'system_database_url: URL'{_no_break_space_hint(text)}."
        )
    return document or {}


def _no_break_space_hint(text: str) -> str:
    """Return a hint if a no-break space follows a key. The parser itself blames a later line."""
    before, found, _ = text.partition(":\N{NO-BREAK SPACE}")
    line = before.count("\n") + 1
    return f"; retype the no-break space in line {line}" if found else ""


def _text(document: dict[Any, Any], key: str) -> str:
    value = document.get(key)
    if not isinstance(value, str | None):
        raise UsageError(f"{key} must be text; put it in quotes.")
    return (value or "").strip()


def _default_database(language: str, folder: Path) -> DefaultDatabase:
    declared = [rules for rules in _PROJECTS if language.lower() in rules.spellings]
    marked = [rules for rules in _PROJECTS if any(os.path.exists(folder / f) for f in rules.marker_files)]
    return next((rules.default_database for rules in declared + marked), DefaultDatabase.SQLITE_FILE)


def _system_database_for(application_database: Target, name: str) -> Target:
    """Return the system database that older SDK releases derive from the application database's name."""
    if not isinstance(application_database, PostgresTarget):
        return application_database
    if not name and "dbname" not in application_database.options:
        raise UsageError("database_url names no database; add one, or pass --db URL.")
    return with_database(application_database, name or application_database.options["dbname"] + "_dbos_sys")


def _database_name(application: str) -> str:
    if not application:
        raise UsageError("neither system_database_url nor name is set; set one, or pass --db URL.")
    name = re.sub("[- ]", "_", application.lower())
    return f"_{name}" if name[0].isdigit() else name


def _package_name(folder: Path) -> str:
    try:
        package = json.loads(read_settings_file(folder / "package.json") or "{}")
    except (ValueError, RecursionError):
        raise UsageError("name is not set, and package.json is not valid JSON.") from None
    return _text(package, "name") if isinstance(package, dict) else ""
