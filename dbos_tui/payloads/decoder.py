"""Chooses a format for stored text and reads it."""

from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.values import Arguments, Certainty, Payload, Value
from dbos_tui.payloads import formats
from dbos_tui.payloads.errors import as_error
from dbos_tui.payloads.formats import Format
from dbos_tui.payloads.limits import MAX_BYTES, PastLimit, Unreadable, too_deep
from dbos_tui.payloads.tree import arguments, check_limits

_UNKNOWN = "unknown"


def decode(stored: Stored) -> Payload:
    """Never raises: what cannot be read comes back with the reason."""
    if stored.tag:
        expected, certainty = formats.TAGGED.get(stored.tag), Certainty.TAGGED
    else:
        expected = formats.by_form(stored.text[:MAX_BYTES], whole=stored.whole, slot=stored.slot)
        certainty = Certainty.INFERRED

    def unreadable(reason: str) -> Payload:
        name = stored.tag or (expected.name if expected else _UNKNOWN)
        return Payload(stored, name, certainty, False, None, reason, expected.language if expected else None)

    if not stored.whole:
        return unreadable("this is only a preview of a larger payload")
    if stored.size > MAX_BYTES:
        return unreadable(f"it is larger than {MAX_BYTES // 10**6} MB")
    reasons = []
    for candidate in _candidates(stored, expected):
        try:
            value = _read(candidate, stored)
        except PastLimit as limit:
            return unreadable(str(limit))
        except Unreadable as failure:
            reasons.append(str(failure))
        else:
            language = (expected if stored.tag and expected else candidate).language
            known_by = Certainty.GUESS if stored.tag and not expected else certainty
            return Payload(stored, stored.tag or candidate.name, known_by, True, value, None, language)
    if expected:
        return unreadable(reasons[0])
    if stored.tag:
        return unreadable("a custom serializer wrote it, as neither JSON nor base64 JSON")
    return unreadable("it has no tag, and the form of no SDK's serializer")


def _candidates(stored: Stored, expected: Format | None) -> list[Format]:
    failed = stored.slot is Slot.ERROR
    if failed and not stored.text:
        return [formats.TEXT]
    if not stored.tag:
        # Text that opens like an SDK's format and then fails is damaged, not a message.
        text = [formats.TEXT] if failed and not expected else []
        return [*([expected] if expected else []), formats.JSON, formats.GO_JSON, formats.GO_GOB, *text]
    if not expected:
        return [formats.JSON, formats.BASE64_JSON]
    # Go stores an error as gob, or as plain text where gob fails, whatever the row's tag.
    if failed and expected in (formats.GO_JSON, formats.GO_GOB):
        return [formats.GO_GOB, formats.TEXT]
    if failed and expected is formats.PORTABLE and not stored.text.lstrip().startswith("{"):
        return [expected, formats.GO_GOB, formats.TEXT]
    return [expected]


def _read(candidate: Format, stored: Stored) -> Value:
    try:
        value = candidate.read(stored.text, stored.slot)
        if stored.slot is Slot.INPUT:
            value = Arguments([value], {}) if candidate.one_argument else arguments(value)
        elif stored.slot is Slot.ERROR and stored.text:
            value = as_error(value)
        check_limits(value)
    except Unreadable:
        raise
    except RecursionError:
        raise too_deep() from None
    except Exception as failure:
        # Damaged bytes fail in more ways than are worth listing, and must cost only this payload.
        raise Unreadable(f"it is not valid {candidate.name}: {str(failure)[:200]}") from None
    return value
