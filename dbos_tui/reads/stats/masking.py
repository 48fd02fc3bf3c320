"""How `stats` and `contrast` show a stored value and its path: masked, or left out for an agent."""

import re
from collections.abc import Sequence

from dbos_tui.model.payload_visibility import Disclosure
from dbos_tui.model.values import Value
from dbos_tui.payloads.fields import fields
from dbos_tui.payloads.secrets import MASK, is_secret_key, masked_data
from dbos_tui.present.payloads.json_data import as_data
from dbos_tui.present.payloads.redaction import LEFT_OUT
from dbos_tui.present.payloads.shapes import is_field_name

_KEY_IN_PATH = re.compile(r"(?<![^.])[^.\[]+")


def path_to_show(path: str, disclosure: Disclosure) -> str:
    """Return a path with its secrets masked. Where values are hidden, so are keys that look like values."""
    if not disclosure.hides_values:
        return str(masked_data(path))
    return _KEY_IN_PATH.sub(lambda key: key[0] if is_field_name(key[0]) else "<key>", path)


def hidden_value(disclosure: Disclosure) -> str:
    """Return what stands for a stored value where none may be shown."""
    return LEFT_OUT if disclosure is Disclosure.SHAPES else MASK


def masked_value(text: str, paths: Sequence[str], source: Value = None) -> str:
    """Return a value with its secrets masked. `paths` are what it is stored under, inside `source`."""
    if any(is_secret_key(key) for path in paths for key in _KEY_IN_PATH.findall(path)):
        return MASK
    masked: str = masked_data(text)
    return MASK if masked == text and _is_masked_in(source, text) else masked


def _is_masked_in(source: Value, text: str) -> bool:
    """Return whether masking the whole payload hides this text, as it does the second item of a header."""
    if source is None:
        return False
    data = as_data(source)
    before, after = ({each for _, each in fields(version)} for version in (data, masked_data(data)))
    return text in before - after
