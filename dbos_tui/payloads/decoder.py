"""Chooses a format for stored text and reads it."""

from dataclasses import replace

from dbos_tui import frameworks
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.values import Arguments, Certainty, Payload, Value
from dbos_tui.payloads import formats
from dbos_tui.payloads.decoder_registry import PROGRAMS, UNTAGGED
from dbos_tui.payloads.errors import as_error
from dbos_tui.payloads.formats import Format
from dbos_tui.payloads.limits import MAX_BYTES, PastLimit, Unreadable, too_deep
from dbos_tui.payloads.tree import arguments, check_limits

UNKNOWN = "unknown"


def decode(stored: Stored) -> Payload:
    """Decode a stored payload. Never raise: an unreadable payload is returned with the reason."""
    if not stored.whole or stored.size > MAX_BYTES or (stored.tag or UNTAGGED) not in PROGRAMS:
        return _decode_built_in(stored)
    if stored.tag and stored.tag not in formats.TAGGED:
        return _decode_with_program(stored)
    # Some of these rows are in an SDK's own format. Generic JSON or text may wrap encrypted data.
    own = _decode_built_in(stored)
    if own.readable and own.format not in (formats.JSON.name, formats.TEXT.name, formats.MESSAGE_PACK.name):
        return own
    theirs = _decode_with_program(stored)
    return own if own.readable and not theirs.readable else theirs


def _decode_with_program(stored: Stored) -> Payload:
    name = stored.tag or UNKNOWN
    try:
        reply = PROGRAMS[stored.tag or UNTAGGED].decode(stored.text)
        inner = replace(stored, text=reply.text)
        found = (formats.JSON, _read(formats.JSON, inner)) if reply.kind == "value" else _guess(inner)
        if found is None:
            raise Unreadable("its decoder answered with text in no format that is known")
    except Unreadable as failure:
        return Payload(stored, name, Certainty.DECODER, False, None, str(failure))
    return Payload(stored, name, Certainty.DECODER, True, found[1], None, found[0].language)


def _guess(stored: Stored) -> tuple[Format, Value] | None:
    """Try the known formats on a custom serializer's text. Return the first that reads it, and the value."""
    if formats.COMPRESSED.match(stored.text):
        from dbos_tui.payloads.compression import decompressed

        stored = replace(stored, text=decompressed(stored.text) or stored.text)
    for candidate in formats.guesses(stored.text, stored.tag):
        try:
            return candidate, _read(candidate, stored)
        except PastLimit:
            raise
        except Unreadable:
            continue
    return None


def _decode_built_in(stored: Stored) -> Payload:
    if stored.tag:
        expected, certainty = formats.TAGGED.get(stored.tag), Certainty.TAGGED
    else:
        expected = formats.detect_format(stored.text[:MAX_BYTES], whole=stored.whole, slot=stored.slot)
        certainty = Certainty.INFERRED

    try:
        return _read_payload(stored, expected, certainty)
    except Unreadable as failure:
        name = stored.tag or (expected.name if expected else UNKNOWN)
        language = expected.language if expected else None
        return Payload(stored, name, certainty, False, None, str(failure), language)


def _read_payload(stored: Stored, expected: Format | None, certainty: Certainty) -> Payload:
    """Return the payload in the first format that reads it, or raise Unreadable with the reason."""
    if not stored.whole:
        raise Unreadable("this is only a preview of a larger payload")
    if stored.size > MAX_BYTES:
        raise Unreadable(f"it is larger than {MAX_BYTES // 10**6} MB")
    # Python leaves scheduled runs and their contexts untagged, whatever its serializer.
    is_custom = bool(stored.tag or formats.COMPRESSED.match(stored.text))
    if is_custom and not expected and (stored.text or stored.slot is not Slot.ERROR):
        if found := _guess(stored):
            name = stored.tag or UNKNOWN
            return Payload(stored, name, Certainty.GUESS, True, found[1], None, found[0].language)
        if stored.tag:
            raise Unreadable("a custom serializer wrote it; config.toml can name a decoder for its tag")
    reasons = []
    for candidate in _candidates(stored, expected):
        try:
            value = _read(candidate, stored)
        except PastLimit:
            raise
        except Unreadable as failure:
            reasons.append(str(failure))
        else:
            language = (expected if stored.tag and expected else candidate).language
            return Payload(stored, stored.tag or candidate.name, certainty, True, value, None, language)
    if expected:
        raise Unreadable(reasons[0])
    raise Unreadable(
        'it has no tag, and the form of no SDK\'s serializer; config.toml can name a decoder for the tag ""'
    )


def _candidates(stored: Stored, expected: Format | None) -> list[Format]:
    """Return the formats to try for a payload, most likely first."""
    failed = stored.slot is Slot.ERROR
    if failed and not stored.text:
        return [formats.TEXT]
    if not (stored.tag and expected):
        # Text that opens like an SDK's format and then fails is damaged, not a message.
        text = [formats.TEXT] if failed and not expected else []
        others = [formats.JSON, formats.GO_JSON, formats.GO_GOB, formats.MESSAGE_PACK]
        return [*([expected] if expected else []), *others, *text]
    # Go stores an error as gob, or as plain text where gob fails, whatever the row's tag.
    if failed and expected in (formats.GO_JSON, formats.GO_GOB):
        return [formats.GO_GOB, formats.TEXT]
    if failed and expected is formats.PORTABLE and not stored.text.lstrip().startswith("{"):
        return [expected, formats.GO_GOB, formats.TEXT]
    return [expected]


def _read(candidate: Format, stored: Stored) -> Value:
    """Decode the text in one format, as arguments for an input and as an Error for an error."""
    try:
        value = frameworks.unwrap(candidate.read(stored.text, stored.slot), stored)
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
