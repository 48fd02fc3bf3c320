"""Which format a schedule's owner reads. A context has no tag, so this goes by the evidence."""

from collections.abc import Iterable, Iterator, Sequence

from dbos_tui import payloads
from dbos_tui.actions.declaration import Param, Request
from dbos_tui.actions.simple_plans import Draft, Objection, text_of
from dbos_tui.db.queries.payloads import read_payloads
from dbos_tui.db.queries.schedule_runs import Specimen, outermost_runs, recent_specimens
from dbos_tui.db.reader import Reader
from dbos_tui.db.sql import Row
from dbos_tui.model.errors import Refused
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.payloads import formats
from dbos_tui.payloads.encode import ENCODINGS, Encoding

_BY_LANGUAGE = {encoding.language.lower(): encoding for encoding in ENCODINGS.values()}
_CUSTOM = "a custom format"
# These two write plain JSON contexts, or may. The other formats are plain to see.
_JSON_CONTEXTS = (formats.GO_JSON, formats.JACKSON)

LANGUAGE = Param(
    "language", "Language", f"the owner's SDK, where no workflow tells: {', '.join(_BY_LANGUAGE)}"
)


def encoding_of_schedule(db: Reader, request: Request, draft: Draft, schedule: Row) -> Encoding:
    """Raises Refused where the owner's format cannot be written."""
    text = schedule["context"]
    context = payloads.decode(Stored.of(text, None, Slot.CONTEXT)) if isinstance(text, str) else None
    if context and context.format in (formats.PICKLE.name, formats.SUPERJSON.name, formats.JACKSON.name):
        if not context.readable:
            raise Refused(f"its {context.format} context cannot be used: {context.reason}")
        return _chosen(request, draft, [context.format])
    found = _formats_in_use(db, _evidence(db, schedule))
    is_json = context is not None and context.format == formats.JSON.name and context.readable
    encoding = _chosen(request, draft, found) if is_json else None
    if encoding is None or encoding.format not in _JSON_CONTEXTS:
        raise _cannot_write(next((name for name in found if name not in ENCODINGS), _CUSTOM))
    return encoding


def encoding_of_owner(
    db: Reader, request: Request, draft: Draft, evidence: Sequence[list[Specimen]]
) -> Encoding:
    return _chosen(request, draft, _formats_in_use(db, evidence))


def language_of_schedule(db: Reader, schedule: Row) -> str | None:
    """As far as it can be told, also where its format cannot be written."""
    if language := payloads.language_of(None, str(schedule["context"])):
        return language
    languages = {payloads.language_of(name) for name in _formats_in_use(db, _evidence(db, schedule))}
    return languages.pop() if len(languages) == 1 else None


def _formats_in_use(db: Reader, evidence: Iterable[list[Specimen]]) -> list[str]:
    """Those of the first group of workflows that shows any. Portable JSON tells nothing: all write it."""
    for specimens in evidence:
        found = {each.tag for each in specimens if each.tag and each.tag != formats.PORTABLE.name}
        untagged = [each.workflow_id for each in specimens if not each.tag][:50]
        inputs = [stored.input for stored in read_payloads(db, untagged, [Slot.INPUT], 2_000).values()]
        forms = [formats.by_form(stored.text) for stored in inputs if stored]
        if found := found | {form.name for form in forms if form}:
            return sorted(found)
    return []


def _evidence(db: Reader, schedule: Row) -> Iterator[list[Specimen]]:
    yield outermost_runs(db, schedule["schedule_name"], newest=True)
    owned = [each for each in recent_specimens(db) if each.app == schedule.get("application_name")]
    yield [each for each in owned if each.name == schedule["workflow_name"]]
    yield owned


def _chosen(request: Request, draft: Draft, found: list[str]) -> Encoding:
    writable = [ENCODINGS[name] for name in found if name in ENCODINGS]
    unwritable = [name for name in found if name not in ENCODINGS]
    if unwritable and not writable:
        raise _cannot_write(unwritable[0])
    choices = [each.language.lower() for each in writable] or list(_BY_LANGUAGE)
    draft.suggestions[LANGUAGE.name] = choices
    if asked := text_of(request, LANGUAGE.name):
        if asked.lower() not in choices:
            raise Objection(f"--language must be {' or '.join(choices)} here, not '{asked}'")
        return _BY_LANGUAGE[asked.lower()]
    if len(found) != 1:
        seen = (
            f"its owner's workflows mix {' and '.join(found)}"
            if found
            else "no recent workflow tells its SDK"
        )
        raise Objection(f"{seen}: give --language {' or '.join(choices)}")
    draft.defaults[LANGUAGE.name] = choices[0]
    return writable[0]


def _cannot_write(format_name: str) -> Refused:
    return Refused(f"its owner uses {format_name}, which only the application can write; use its own SDK")
