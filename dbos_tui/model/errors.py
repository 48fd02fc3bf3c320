"""Failures that a person can act on. Each carries one sentence and an exit status."""


class InspectorError(Exception):
    """The base of every expected error. It is shown as one message, with no traceback."""

    exit_status = 1
    last_lines: tuple[str, ...] = ()  # of what a program that failed has printed


class NotFound(InspectorError):
    """The named workflow, queue, schedule or file is not there."""


class Refused(InspectorError):
    """An action will not be carried out."""


class Unsupported(InspectorError):
    """This database lacks the table, column or grant that a feature needs."""


class QueryFailed(InspectorError):
    """One statement failed; the connection is still good."""

    # The rows of each earlier statement that was sent with it. None if it is not known which one failed.
    rows_before: list[list[dict[str, object]]] | None = None


class SchemaChanged(QueryFailed):
    """A statement met a table, column or grant other than the catalog promised."""


class Duplicate(QueryFailed):
    """A write broke a unique constraint."""


class Cancelled(InspectorError):
    """This program interrupted its own read."""


class UsageError(InspectorError):
    """The command line, a filter or a configuration file is wrong."""

    exit_status = 2


class Unreachable(InspectorError):
    """The database cannot be opened, went away, or is not a DBOS system database."""

    exit_status = 3


class CommitUnknown(Unreachable):
    """The connection broke during a commit, which may or may not have happened."""
