"""Masking what looks like a secret, for values that leave the terminal: to an agent, a ticket or a finding.

It goes by names and by a few well-known forms. A secret in a positional argument has neither.
"""

import re
from typing import Any

MASK = "<masked>"

_WORD_STARTS = re.compile(r"[^A-Za-z0-9]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_SECRET_NAME = re.compile(
    r"passw(or)?d|passphrase|secret(?!ar)|credential|authorization|cookie"
    r"|(api|access|private|signing|encryption|master|license|session) ?keys?\b"
    r"|(access|refresh|api|auth|id) ?tokens\b|token\b(?! (count|type|limit|usage|budget)s?\b)"
    r"|\b(pwd|pass|pin|otp|auth|jwt|bearer|cvv|cvc|ssn|dsn)( \d+)?$"
    r"|card ?number|connection ?string|session ?id\b"
)
# In a record that names its value: a header, an event, a finding.
_LABELS = ("key", "name", "field", "topic")
_LABELLED = ("value", "values")

_FORMS = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[^-]*(?:-----END [A-Z ]{0,30}PRIVATE KEY-----)?"
    r"|(?<![\w-])(?:[sr]k[-_](?:live|test|proj|ant)[-_][\w-]{8,}|sk-[\w-]{20,}|gh[pousr]_\w{20,}|xox[abprs]-[\w-]{10,}"
    r"|AKIA[A-Z0-9]{16}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
    r"|(?:(?<=\b[Bb]earer )|(?<=: Basic ))[\w.~+/=-]{6,}"
)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,200}:)[^\s/]{1,500}@")
_NAME = re.compile(r"""(?<![\w-])([\w-]{3,80})\\?["']?(?: ?=>? ?|: ?)""")
_VALUE = re.compile(
    r"""\\"(?:[^\\]|\\[^"])*(?:\\")?|"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?"""
    r"""|\{[^}]*\}?|\[[^\]]*\]?|(?:(?:Bearer|Basic) )?[^\s,;&)\]}"']+"""
)
_NAMES_A_STEP = re.compile(r"\bat (step \d+, )?$")  # as in "failed at get_token: Timeout"


def is_secret_key(key: str) -> bool:
    return bool(_SECRET_NAME.search(_WORD_STARTS.sub(" ", key[-200:]).lower().strip()))


def masked_text(text: str) -> str:
    """Also `password=…` and `"token": "…"`, as errors, URLs and JSON in a string quote them."""
    text = _URL_PASSWORD.sub(rf"\1{MASK}@", _FORMS.sub(MASK, text))
    pieces, done = [], 0
    for name in _NAME.finditer(text):
        start = name.start()
        if (
            start < done
            or not is_secret_key(name[1])
            or _NAMES_A_STEP.search(text[max(start - 24, 0) : start])
        ):
            continue
        if value := _VALUE.match(text, name.end()):
            pieces += [text[done : name.end()], MASK]
            done = value.end()
    return "".join([*pieces, text[done:]])


def labels_a_secret(record: dict[str, Any], key: str) -> bool:
    """As in {"name": "Authorization", "value": ...}."""
    return key in _LABELLED and any(_is_secret_name(record.get(label)) for label in _LABELS)


def masked_data(data: Any) -> Any:
    """JSON data. What is null or a flag stays, since it tells that no secret was given."""
    match data:
        case str():
            return masked_text(data)
        case dict():
            return {
                key: _hidden(value)
                if is_secret_key(key) or labels_a_secret(data, key)
                else masked_data(value)
                for key, value in data.items()
            }
        case [name, value] if _is_secret_name(name):
            return [masked_text(name), _hidden(value)]
        case list() | tuple():
            return list(map(masked_data, data))
    return data


def _is_secret_name(name: object) -> bool:
    return isinstance(name, str) and is_secret_key(name)


def _hidden(value: object) -> object:
    return value if value is None or isinstance(value, bool) else MASK
