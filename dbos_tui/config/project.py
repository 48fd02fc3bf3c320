"""The system database of the DBOS project in a folder, found the way its SDK finds it."""

import json
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from dbos_tui.config.files import VARIABLE, read_settings_file
from dbos_tui.db.urls import parse_target, with_database
from dbos_tui.model.errors import UsageError
from dbos_tui.model.target import PostgresTarget, Target
from dbos_tui.sdk.declaration import DefaultDatabase
from dbos_tui.sdk.languages import SDKS

PROJECT_FILE = "dbos-config.yaml"

_GO_VARIABLE = re.compile(VARIABLE.pattern + r"|\$(\w+)")
_PROJECTS = sorted((sdk.project for sdk in SDKS if sdk.project), key=lambda rules: -rules.precedence)


def project_target(folder: Path, schema: str | None) -> Target | None:
    """None when the folder has no dbos-config.yaml."""
    path = folder / PROJECT_FILE
    text = read_settings_file(path)
    if text is None:
        return None
    try:
        return _target(text, folder, schema)
    except UsageError as error:
        raise UsageError(f"{PROJECT_FILE}: {error}") from None


def _target(text: str, folder: Path, schema: str | None) -> Target:
    document = _parse(_expand(VARIABLE, text))
    default = _default_database(document, folder)
    if schema is None:
        schema = _text(document, "system_database_schema_name") or None
    if url := _text(document, "system_database_url"):
        return parse_target(url, schema, folder)
    if default is DefaultDatabase.DATABASE_URL:
        # Go expands each value after parsing, and $VAR as well as ${VAR}.
        url = _expand(_GO_VARIABLE, _text(_parse(text), "database_url"))
        if not url:
            raise UsageError("database_url is empty, and Go has no default; set it, or pass --db URL.")
        return parse_target(url, schema, folder)
    if url := _text(document, "database_url"):
        return _beside(parse_target(url, schema, folder))
    if default is DefaultDatabase.LOCAL_POSTGRES:
        return parse_target(_typescript_default(_text(document, "name") or _package_name(folder)), schema)
    return parse_target(f"./{_database_name(_text(document, 'name'))}.sqlite", schema, folder)


def _expand(variable: re.Pattern[str], text: str) -> str:
    return variable.sub(lambda match: os.environ.get(match[1] or match[2], ""), text)


def _parse(text: str) -> dict[Any, Any]:
    import yaml

    try:
        document = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError) as error:
        # The parser's own message quotes the line, password and all.
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise UsageError(f"not valid YAML{place}{_no_break_space(text)}.") from None
    if not isinstance(document, dict | None):
        raise UsageError(
            f"expected lines such as 'name: shop' and 'system_database_url: URL'{_no_break_space(text)}."
        )
    return document or {}


def _no_break_space(text: str) -> str:
    """Pasted after a key it looks like a space, and the parser stumbles only on a later line."""
    before, found, _ = text.partition(":\N{NO-BREAK SPACE}")
    line = before.count("\n") + 1
    return f"; retype the no-break space in line {line}" if found else ""


def _text(document: dict[Any, Any], key: str) -> str:
    value = document.get(key)
    if not isinstance(value, str | None):
        raise UsageError(f"{key} must be text; put it in quotes.")
    return (value or "").strip()


def _default_database(document: dict[Any, Any], folder: Path) -> DefaultDatabase:
    declared = [rules for rules in _PROJECTS if _text(document, "language").lower() in rules.spellings]
    marked = [rules for rules in _PROJECTS if any(os.path.exists(folder / f) for f in rules.marker_files)]
    return next((rules.default_database for rules in declared + marked), DefaultDatabase.SQLITE_FILE)


def _beside(application_database: Target) -> Target:
    """Older Python and TypeScript releases name the system database after the application's own."""
    if not isinstance(application_database, PostgresTarget):
        return application_database
    if "dbname" not in application_database.options:
        raise UsageError("database_url names no database; add one, or pass --db URL.")
    return with_database(application_database, application_database.options["dbname"] + "_dbos_sys")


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


def _typescript_default(application: str) -> str:
    defaults = {"host": "localhost", "port": "5432", "user": "postgres", "password": "dbos"}
    options = {key: os.environ.get(f"PG{key.upper()}") or value for key, value in defaults.items()}
    options["dbname"] = _database_name(application) + "_dbos_sys"
    return "postgresql://?" + urlencode(options, errors="replace", quote_via=quote)
