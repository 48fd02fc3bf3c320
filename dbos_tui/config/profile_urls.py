"""Fills in the ${VAR}s of a profile's URL. One that stands in the password is taken exactly as it is."""

import re
from collections.abc import Callable
from urllib.parse import quote

from dbos_tui.config.files import VARIABLE

_KEYWORD_FORM = re.compile(r"\s*\w+\s*=")
_KEYWORD_VALUE = re.compile(r"(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s\\]|\\.)*))")
_URL_PASSWORD = re.compile(r"(://[^:/?@]*:)([^/?]*)(?=@)|([?&]password=)([^&]*)", re.IGNORECASE)


def with_variables(url: str, value_of: Callable[[str], str]) -> str:
    """Return the URL or libpq keywords with each ${VAR} replaced, and escaped if it is in the password."""
    is_keywords = bool(_KEYWORD_FORM.match(url))
    passwords = _keyword_passwords(url) if is_keywords else _url_passwords(url)

    def fill(variable: re.Match[str]) -> str:
        value = value_of(variable[1])
        if not any(start <= variable.start() < end for start, end in passwords):
            return value
        if not is_keywords:
            return quote(value, safe="", errors="surrogateescape")
        if not value and url[: variable.start()].rstrip().endswith("="):
            return "''"  # otherwise the next keyword would be read as the password
        return re.sub(r"[\s'\\]", r"\\\g<0>", value)

    return VARIABLE.sub(fill, url)


def _url_passwords(url: str) -> list[tuple[int, int]]:
    return [found.span(2 if found[1] else 4) for found in _URL_PASSWORD.finditer(url)]


def _keyword_passwords(text: str) -> list[tuple[int, int]]:
    return [found.span() for found in _KEYWORD_VALUE.finditer(text) if found[1].lower() == "password"]
