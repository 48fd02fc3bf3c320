"""Which format a schedule's owner reads. A context has no tag, so this goes by the evidence."""

from collections.abc import Iterable, Iterator, Sequence

from dbos_tui import payloads
from dbos_tui.actions.declaration import Param, Request
from dbos_tui.actions.simple_plans import Draft, Objection, text_of
from dbos_tui.db.queries.payloads import read_payloads
from dbos_tui.db.queries.schedule_runs import Specimen, context_openings, outermost_runs, recent_specimens
from dbos_tui.db.reader import Reader
from dbos_tui.db.sql import Row
from dbos_tui.model.errors import Refused, UsageError
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.times import moment
from dbos_tui.payloads import formats
from dbos_tui.payloads.encode import ENCODINGS, Encoding

_BY_LANGUAGE = {encoding.language.lower(): encoding for encoding in ENCODINGS.values()}
_CUSTOM = "a custom format"
_PLAIN_TO_SEE = (formats.PICKLE.name, formats.SUPERJSON.name, formats.JACKSON.name)
# Go writes a context as plain JSON, and so does Java where it is null, text or a number.
_JSON_CONTEXTS = (formats.GO_JSON.name, formats.JACKSON.name)
_MOST_INPUTS, _OPENING_BYTES = 50, 2_000

LANGUAGE = Param(
    "language", "Language", f"the owner's SDK, where no workflow tells: {', '.join(_BY_LANGUAGE)}"
)


def encoding_of_schedule(db: Reader, request: Request, draft: Draft, schedule: Row) -> Encoding:
    """Raises Refused where the owner's format cannot be written."""
    text = schedule["context"]
    context = payloads.decode(Stored.of(text, None, Slot.CONTEXT)) if isinstance(text, str) else None
    if context and context.format in _PLAIN_TO_SEE:
        if not context.readable:
            raise Refused(f"its {context.format} context cannot be used: {context.reason}")
        encoding = _chosen(request, draft, [context.format])
    else:
        found = _formats_in_use(db, _evidence(db, schedule))
        if not (context and context.readable and context.format == formats.JSON.name):
            raise _cannot_write(found)
        possible = [name for name in found if name in _JSON_CONTEXTS or name not in ENCODINGS]
        if found and not possible:
            raise _cannot_write(found)
        encoding = _chosen(request, draft, possible, _JSON_CONTEXTS)
    try:
        encoding.run_input(moment(0), text)
    except (ValueError, TypeError, KeyError, AttributeError):
        raise Refused(f"its {encoding.format.name} context is damaged") from None
    return encoding


def encoding_of_owner(
    db: Reader, request: Request, draft: Draft, owner: str | None, evidence: Sequence[list[Specimen]]
) -> Encoding:
    found = _formats_in_use(db, evidence)
    if not found:
        forms = (formats.by_form(text, slot=Slot.CONTEXT) for text in context_openings(db, owner))
        found = sorted({form.name for form in forms if form})
    try:
        return _chosen(request, draft, found)
    except Refused as refusal:  # another owner may do
        raise Objection(str(refusal)) from None


def language_of_schedule(db: Reader, schedule: Row) -> str | None:
    """As far as it can be told, also where its format cannot be written."""
    if language := payloads.language_of(None, str(schedule["context"])):
        return language
    languages = {payloads.language_of(name) for name in _formats_in_use(db, _evidence(db, schedule))}
    return languages.pop() if len(languages) == 1 else None


def _formats_in_use(db: Reader, evidence: Iterable[list[Specimen]]) -> list[str]:
    """Those of the first group of workflows that shows any. Portable JSON tells nothing: all write it."""
    unnamed = False  # Python does not tag scheduled runs, so a later group may have the format's name
    for specimens in evidence:
        found = {each.tag for each in specimens if each.tag and each.tag != formats.PORTABLE.name}
        untagged = [each.workflow_id for each in specimens if not each.tag][:_MOST_INPUTS]
        inputs = [each.input for each in read_payloads(db, untagged, [Slot.INPUT], _OPENING_BYTES).values()]
        forms = {formats.by_form(stored.text) for stored in inputs if stored}
        found |= {form.name for form in forms if form}
        if found := found - ENCODINGS.keys() if unnamed else found:
            return sorted(found)
        unnamed = unnamed or None in forms
    return [_CUSTOM] if unnamed else []


def _evidence(db: Reader, schedule: Row) -> Iterator[list[Specimen]]:
    yield outermost_runs(db, schedule["schedule_name"], newest=True)
    owned = [each for each in recent_specimens(db) if each.app == schedule.get("application_name")]
    yield [each for each in owned if each.name == schedule["workflow_name"]]
    yield owned


def _chosen(
    request: Request, draft: Draft, found: list[str], possible: Iterable[str] = ENCODINGS
) -> Encoding:
    writable = [name for name in found if name in ENCODINGS]
    if found and not writable:
        raise _cannot_write(found)
    choices = draft.suggestions[LANGUAGE.name] = [ENCODINGS[n].language.lower() for n in writable or possible]
    asked = (text_of(request, LANGUAGE.name) or "").lower()
    if len(found) == 1:
        draft.defaults[LANGUAGE.name] = choices[0]
    elif not asked:
        seen = f"its owner's workflows mix {' and '.join(found)}" if found else "no workflow tells its SDK"
        raise Objection(f"{seen}: give --language {' or '.join(choices)}")
    if asked and asked not in choices:
        mistake = Objection if asked in _BY_LANGUAGE else UsageError
        raise mistake(f"--language must be {' or '.join(choices)} here, not '{asked[:80]}'")
    if not found:
        draft.warnings.append("This assumes the SDK's default serializer, which no workflow here confirms.")
    return _BY_LANGUAGE[asked or choices[0]]


def _cannot_write(found: Sequence[str]) -> Refused:
    name = next((name for name in found if name not in ENCODINGS), _CUSTOM)
    return Refused(f"its owner uses {name}, which only the application can write; use its own SDK")
