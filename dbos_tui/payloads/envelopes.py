"""Errors that a custom serializer stored inside a JSON envelope, such as {"error": {"type": …, "message": …}}."""

from dbos_tui.model.values import Value

MAX_ENVELOPES = 3

# The name that `errors.as_error` reads, and the names under which serializers store that text.
_FIELD_NAMES = {
    "name": ("name", "type", "class", "cls", "exc_type", "error_type"),
    "message": ("message", "exc_message", "error_message"),
    "stack": ("stack", "traceback", "stack_trace", "stacktrace"),
}


def without_envelope(record: dict[str, Value]) -> dict[str, Value]:
    """Return the fields of the error inside an envelope, or the record itself if it is no envelope.

    An envelope has no type or message of its own and holds exactly one object. Its other fields are kept.
    """
    inner, others = record, dict[str, Value]()
    for _ in range(MAX_ENVELOPES):
        objects = {key: item for key, item in inner.items() if isinstance(item, dict)}
        if len(objects) != 1 or _text_key(inner, "name") or _text_key(inner, "message"):
            break
        others |= {key: item for key, item in inner.items() if key not in objects}
        (inner,) = objects.values()
        if _text_key(inner, "message"):
            return others | _with_usual_names(inner)
    return record


def _text_key(record: dict[str, Value], field: str) -> str | None:
    """Return the key under which the record holds this field as text."""
    return next((key for key in _FIELD_NAMES[field] if isinstance(record.get(key), str)), None)


def _with_usual_names(error: dict[str, Value]) -> dict[str, Value]:
    renamed = {_text_key(error, field): field for field in _FIELD_NAMES}
    kept = {key: item for key, item in error.items() if key not in renamed}
    return kept | {field: error[key] for key, field in renamed.items() if key}
