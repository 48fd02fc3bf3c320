"""A role that may read all but one table."""

from urllib.parse import urlsplit


def url_without(database, table):
    """Create a role that may read every table but this one, and return its URL."""
    role = f"{database.name}_reader"
    for statement in (
        f"CREATE ROLE {role} LOGIN PASSWORD 'secret'",
        f"GRANT USAGE ON SCHEMA {database.schema} TO {role}",
        f"GRANT SELECT ON ALL TABLES IN SCHEMA {database.schema} TO {role}",
        f"REVOKE SELECT ON {table} FROM {role}",
    ):
        database.execute(statement)
    url = urlsplit(database.url)
    return url._replace(netloc=f"{role}:secret@{url.netloc.rpartition('@')[2]}").geturl()
