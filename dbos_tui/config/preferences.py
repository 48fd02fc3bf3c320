"""The [problems], [columns] and [links] tables of config.toml, at the top or in a profile."""

import re
from collections.abc import Mapping
from string import Formatter
from typing import Any

from dbos_tui.config.toml_values import only_list_in, required_text, suggestion, table_at
from dbos_tui.model.errors import UsageError
from dbos_tui.model.filters import FilterError, parse_filter
from dbos_tui.model.list_columns import checked_columns
from dbos_tui.model.preferences import LINK_PLACEHOLDERS, Preferences

PREFERENCE_TABLES = ("problems", "columns", "links")


def preferences_from(
    parent: dict[str, Any], where: str, inherited: Preferences, saved_filters: Mapping[str, str]
) -> Preferences:
    """Return the preferences in the [problems], [columns] and [links] tables of `parent`.

    Ignored problems and links are added to those of `inherited`; columns replace the inherited ones.
    """
    ignore = [
        _written_out(text, f"{where}problems.ignore", saved_filters)
        for text in only_list_in(parent, "problems", "ignore", where) or ()
    ]
    columns = only_list_in(parent, "columns", "workflows", where)
    try:
        columns = None if columns is None else checked_columns(columns)
    except UsageError as mistake:
        raise UsageError(f"{where}columns.workflows: {mistake}") from None
    links = {name: _link(url, f"{where}links.{name}") for name, url in table_at(parent, "links").items()}
    return Preferences(
        tuple(dict.fromkeys((*inherited.ignore, *ignore))),
        inherited.columns if columns is None else columns,
        {**inherited.links, **links},
    )


def _written_out(text: str, key: str, saved_filters: Mapping[str, str]) -> str:
    try:
        return parse_filter(text, saved_filters).text
    except FilterError as mistake:
        raise UsageError(f"{key}: {mistake}") from None


def _link(value: object, key: str) -> str:
    """Return a URL template, checked so that stored text can choose neither its scheme nor its host."""
    template = required_text(value, key).strip()
    if not re.match(r"https?://[^/?#{}\s]+([/?#]|$)", template, re.IGNORECASE):
        raise UsageError(f"{key} must start with http:// or https:// and a host that has no placeholder.")
    literal_braces = "write a brace that is part of the URL as %7B or %7D."
    try:
        fields = [field for field in Formatter().parse(template) if field[1] is not None]
    except ValueError:
        raise UsageError(f"{key} has a brace without its pair; {literal_braces}") from None
    for _, name, format_spec, conversion in fields:
        if format_spec or conversion or not (name and name.isidentifier()):
            raise UsageError(f"{key} has braces that hold no placeholder; {literal_braces}")
        if name not in LINK_PLACEHOLDERS:
            raise UsageError(
                f"{key} has the unknown placeholder {name}; {suggestion(name, LINK_PLACEHOLDERS)}"
            )
    return template
