"""Turn a database URL, as any SDK's users hold it, into a target.

No message here quotes the text: in a broken URL, any part of it may be the password.
"""

import os
import re
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from urllib.parse import quote, unquote, urlencode

from dbos_tui.db.postgres.jdbc import as_libpq_pairs
from dbos_tui.model.errors import UsageError
from dbos_tui.model.target import DEFAULT_SCHEMA, ExportTarget, PostgresTarget, SqliteTarget, Target
from dbos_tui.model.words import nearest

MAX_URL_LENGTH = 8192
MAX_SCHEMA_BYTES = 63
SMALLEST_PAGE = 512

_FORMS = "use postgresql://USER:PASSWORD@HOST:PORT/DATABASE, sqlite:///FILE or the path of a SQLite file"
_ENCODE = "percent-encode special characters in the password (@ %40, / %2F, ? %3F, & %26, % %25)"

_POSTGRES_SCHEME = re.compile(r"(jdbc:)?(?:postgres(?:ql)?|cockroachdb)(\+\w+)?://", re.IGNORECASE)
_SQLITE_SCHEME = re.compile(r"(?:jdbc:)?sqlite3?(?:\+\w+)?:|(?=file:)", re.IGNORECASE)
_HOST_AND_PORT = re.compile(r"(?:\[([\w:.%]+)\]|([\w.%~-]*))(?::([0-9]*))?")
_KEY_AND_VALUE = re.compile(
    r"(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|(?!')((?:[^\s\\]|\\.)*))(?:\s+|$)", re.DOTALL
)
_MISPLACED_SECRET = re.compile(r"(?:password|pwd)\s*=|://.*@", re.IGNORECASE)
_BROKEN_URL = re.compile(
    r"^[\w+]{2,}:|^[\w.-]+:[0-9]+/|://|:.*@|^(?:postgres|jdbc).*@|(?:password|pwd)\s*=", re.IGNORECASE
)

_ALIASES = {"database": "dbname", "username": "user", "ssl": "ssl", "unixsock": "unix_sock"}
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_SSL_SPELLINGS = {
    **dict.fromkeys(("true", "1", "", "no-verify"), "require"),
    **dict.fromkeys(("false", "0"), "disable"),
}
# Dropping a misspelling of one of these would connect elsewhere, or with less protection.
_TOO_IMPORTANT_TO_DROP = ("host", "port", "dbname", "user", "password", "sslmode", "sslrootcert")
_ENVIRONMENT = {
    "host": "PGHOST",
    "hostaddr": "PGHOSTADDR",
    "port": "PGPORT",
    "user": "PGUSER",
    "dbname": "PGDATABASE",
    "service": "PGSERVICE",
}
# As in psql, an empty one of these means libpq's default, and keeps its PG* variable from applying.
_KEPT_WHEN_EMPTY = ("host", "hostaddr", "port")


def parse_target(text: str, schema: str | None = None, base: Path | None = None) -> Target:
    """Return the target that a URL, libpq keywords or a path names.

    Relative paths start at `base`, or else at the current folder.
    """
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1].strip()
    if not text:
        raise UsageError(f"The database URL is empty: {_FORMS}.")
    if len(text) > MAX_URL_LENGTH:
        raise UsageError(f"The database URL is longer than {MAX_URL_LENGTH:,} characters.")
    if scheme := _POSTGRES_SCHEME.match(text):
        pairs = _url_pairs(text[scheme.end() :], plus_is_space=any(scheme.groups()))
        pairs = as_libpq_pairs(pairs) if scheme[1] else pairs
        return replace(_postgres_target(pairs, schema), is_cockroach="cockroachdb" in scheme[0].lower())
    if scheme := _SQLITE_SCHEME.match(text):
        return _sqlite_target(_sqlite_paths(text[scheme.end() :]), base)
    if re.match(r"\w+\s*=", text):
        return _postgres_target(_keyword_pairs(text), schema)
    if _BROKEN_URL.search(text):
        raise UsageError(f"The database URL is not a Postgres or SQLite URL: {_FORMS}.")
    return _sqlite_target([text], base)


def with_database(target: PostgresTarget, database: str) -> PostgresTarget:
    """Return the target for another database on the same server, with the same login."""
    other = _postgres_target([*target.options.items(), ("dbname", database)], target.schema)
    return replace(other, is_cockroach=target.is_cockroach, password_command=target.password_command)


def _sqlite_paths(rest: str) -> list[str]:
    """Return the paths that the text after `sqlite:` can mean, the likeliest first."""
    if re.match(r"//[^/]*[:@]", rest) and not rest.startswith("//:memory:"):
        raise UsageError("A SQLite URL has no user, password or host: use sqlite:///FILE.")
    if rest.startswith("///"):
        # Python reads three slashes as a relative path, Go as an absolute one.
        spellings = [rest[3:]] if rest.startswith("////") else [rest[3:], rest[2:]]
    else:
        spellings = [rest.removeprefix("//")]
    paths = []
    for spelling in spellings:
        path = re.sub(r"^file:(?://(?=/))?", "", spelling).partition("?")[0]
        paths += [unquote(path), path, spelling]
    return paths


def _sqlite_target(paths: list[str], base: Path | None) -> SqliteTarget:
    if paths[0] in ("", ":memory:"):
        raise UsageError("The SQLite URL names no file, and a database in memory cannot be inspected.")
    if "\0" in paths[0]:
        raise UsageError("The path of the SQLite file contains a NUL character.")
    files = [os.path.abspath(os.path.join(base or "", os.path.expanduser(path))) for path in paths]
    path = Path(next(filter(os.path.isfile, files), files[0]))
    with suppress(OSError, ValueError):  # opening it names what is wrong
        if _is_export(path):
            return ExportTarget(path, path.stat().st_mtime_ns)
    return SqliteTarget(path)


def _is_export(path: Path) -> bool:
    is_json = path.suffix.lower() == ".json"
    # A database is whole pages. It is not opened here, since closing a file drops this process's locks on it.
    if not path.is_file() or not (is_json or path.stat().st_size % SMALLEST_PAGE):
        return False
    with path.open("rb") as file:
        start = file.read(SMALLEST_PAGE)
    return not start.startswith(b"SQLite format") and (is_json or b"dbos-tui workflow export" in start)


def _url_pairs(rest: str, *, plus_is_space: bool) -> list[tuple[str, str]]:
    credentials, location = _split_credentials(rest)
    location, _, query = location.partition("?")
    authority, _, database = location.partition("/")
    servers = _servers(authority)
    if servers is None:
        raise UsageError(f"The database URL has no valid HOST:PORT; check it, and {_ENCODE}.")
    user, _, password = credentials.partition(":")
    hosts, ports = (",".join(column) if any(column) else "" for column in zip(*servers, strict=True))
    parts = {"user": user, "password": password, "host": hosts, "port": ports}
    pairs = [pair for pair in (*parts.items(), ("dbname", database.removesuffix("/"))) if pair[1]]
    for parameter in filter(None, query.split("&")):
        key, equals, value = parameter.partition("=")
        if not equals and key != "ssl":
            raise UsageError(f"A parameter of the database URL is not KEY=VALUE; check it, and {_ENCODE}.")
        pairs.append((key, value.replace("+", " ") if plus_is_space else value))
    try:
        return [(key, unquote(value, errors="strict")) for key, value in pairs]
    except UnicodeError:
        raise UsageError(f"The database URL has a % that does not encode text: {_ENCODE}.") from None


def _split_credentials(rest: str) -> tuple[str, str]:
    """Split at the @ that ends the password, which may itself hold an unencoded @, / or ?."""
    keys = re.finditer(r"[?&](\w+)=", rest)
    parameter = next((key for key in keys if _keyword(key[1]) and "?" in rest[: key.end()]), None)
    at = rest.rfind("@", 0, parameter.start() if parameter else len(rest))
    credentials = rest[: max(at, 0)]
    start, *spilled = re.split("[/?]", credentials, maxsplit=1)
    if spilled and (":" not in start or _servers(start.rpartition("@")[2]) is not None):
        raise UsageError(f"The database URL is ambiguous, as it has an @ after a / or ?: {_ENCODE}.")
    return credentials, rest[at + 1 :]


def _servers(authority: str) -> list[tuple[str, str]] | None:
    servers = []
    for server in authority.split(","):
        match = _HOST_AND_PORT.fullmatch(server)
        if match is None:
            return None
        servers.append((match[1] or match[2], match[3] or ""))
    return servers


def _keyword_pairs(text: str) -> list[tuple[str, str]]:
    pairs = []
    position = 0
    while position < len(text):
        match = _KEY_AND_VALUE.match(text, position)
        if match is None:
            raise UsageError(
                "The connection string is not a list of KEY=VALUE: put a value with spaces "
                "in single quotes, and a backslash before each ' or \\ in it."
            )
        pairs.append((match[1], re.sub(r"(?s)\\(.)", r"\1", match[2] or match[3] or "")))
        position = match.end()
    if not any(_keyword(key) for key, _ in pairs):
        raise UsageError(f"The connection string has no libpq keyword such as host or dbname: {_FORMS}.")
    return pairs


@cache
def _libpq_keywords() -> dict[str, bool]:
    """Return each keyword of the installed libpq, and whether its value may be shown."""
    from psycopg import pq

    return {option.keyword.decode(): not option.dispchar for option in pq.Conninfo.parse(b"")}


@cache
def _keyword_spellings() -> dict[str, str]:
    return {keyword.replace("_", ""): keyword for keyword in _libpq_keywords()} | _ALIASES


def _keyword(key: str) -> str | None:
    """Return our name for a parameter however it is spelled, or None: ApplicationName is application_name."""
    return _keyword_spellings().get(re.sub("[_-]", "", key).lower())


def _libpq_options(pairs: list[tuple[str, str]]) -> dict[str, str]:
    """Return the parameters that libpq understands. The rest tune other drivers, and are dropped."""
    options = {}
    for key, value in pairs:
        if keyword := _keyword(key):
            options[keyword] = value
        elif meant := nearest(key.lower(), _TOO_IMPORTANT_TO_DROP, 0.8):
            raise UsageError(f"The database URL has an unknown parameter; did you mean {meant}?")
    if (ssl := options.pop("ssl", None)) is not None:
        options.setdefault("sslmode", ssl or "true")
    if socket := options.pop("unix_sock", None):
        options["host"], _, port = socket.partition("/.s.PGSQL.")
        options |= {"port": port} if port else {}
    options |= _usual_ssl_mode(options)
    return {keyword: value for keyword, value in options.items() if value or keyword in _KEPT_WHEN_EMPTY}


def _usual_ssl_mode(options: dict[str, str]) -> dict[str, str]:
    """Return the options' sslmode as libpq spells it, or nothing if they have none."""
    mode = options.get("sslmode", "").lower()
    return {"sslmode": _SSL_SPELLINGS.get(mode, mode)} if mode else {}


def _check_options(options: dict[str, str]) -> None:
    """Raise UsageError for invalid options, since libpq's own error would quote their values."""
    if any(re.search("[\0\ud800-\udfff]", value) for value in options.values()):
        raise UsageError(f"The database URL has a NUL or bytes that are not UTF-8; check it, and {_ENCODE}.")
    for keyword, value in options.items():
        if _libpq_keywords()[keyword] and _MISPLACED_SECRET.search(value):
            raise UsageError(f"The database URL has a password inside its {keyword}: check the separators.")
    for port in filter(None, options.get("port", "").split(",")):
        if not re.fullmatch("[0-9]{1,5}", port) or not 0 < int(port) < 65536:
            raise UsageError(f"The database URL's port is not from 1 to 65535; check it, and {_ENCODE}.")
    if options.get("sslmode", "prefer") not in _SSL_MODES:
        raise UsageError(f"The database URL's sslmode is not one of {', '.join(_SSL_MODES)}.")
    if not re.fullmatch("-?[0-9]{1,9}", options.get("connect_timeout", "0")):
        raise UsageError("The database URL's connect_timeout is not a whole number of seconds.")


def _postgres_target(pairs: list[tuple[str, str]], schema: str | None) -> PostgresTarget:
    from dbos_tui.db.postgres.libpq_settings import effective_settings  # SQLite starts sooner without psycopg

    schema = DEFAULT_SCHEMA if schema is None else schema
    if re.search("[\0\ud800-\udfff]", schema) or not 0 < len(schema.encode()) <= MAX_SCHEMA_BYTES:
        raise UsageError(f"A schema name is 1 to {MAX_SCHEMA_BYTES} bytes of text.")
    options = _libpq_options(pairs)
    _check_options(options)
    settings = effective_settings(options)
    settings |= _usual_ssl_mode(settings)  # from PGSSLMODE or the service
    # A variable that the URL or the service file outranks is no part of the address.
    inherited = {
        key: value
        for key, name in _ENVIRONMENT.items()
        if key not in options and (value := os.environ.get(name)) and value == settings.get(key)
    }
    shown = inherited | {keyword: value for keyword, value in options.items() if _libpq_keywords()[keyword]}
    sources = [_ENVIRONMENT[key] for key in inherited if key != "user"]
    sources += [f"the service {shown['service']}"] if "service" in shown else []
    return PostgresTarget(
        options, _address(shown), _label(settings), schema, settings=settings, filled_in_from=tuple(sources)
    )


def _label(settings: dict[str, str]) -> str:
    host = settings.get("host") or settings.get("hostaddr") or "localhost"
    if settings.get("port") not in (None, "", "5432"):  # over SSH tunnels, only the port tells servers apart
        host += f":{settings['port']}"
    return f"{host}/{settings['dbname']}"


def _address(shown: dict[str, str]) -> str:
    parameters = dict(shown)
    user, database = (quote(parameters.pop(key, ""), "", errors="replace") for key in ("user", "dbname"))
    server = ""
    if re.fullmatch(r"[\w.:-]+", parameters.get("host", "")) and parameters.get("port", "0").isdigit():
        host = parameters.pop("host")
        server = f"[{host}]" if ":" in host else host
        if "port" in parameters:
            server += ":" + parameters.pop("port")
    query = urlencode(parameters, safe="/,", errors="replace", quote_via=quote)
    return f"postgresql://{user and user + '@'}{server}/{database}{query and '?' + query}"
