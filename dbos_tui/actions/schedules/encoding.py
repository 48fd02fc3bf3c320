"""Infers the format that a schedule's owner reads. A context has no format tag, so workflows are the
evidence.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dbos_tui import payloads
from dbos_tui.actions.declaration import ActionParam, Request
from dbos_tui.actions.draft import Draft, Objection, option_text
from dbos_tui.actions.sdk_detection import MOST_INPUTS, OPENING_BYTES
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.payloads import read_payloads
from dbos_tui.db.queries.schedules.runs import (
    ExampleRun,
    context_prefixes,
    first_or_last_runs,
    recent_example_runs,
)
from dbos_tui.db.sql import Row
from dbos_tui.model.errors import Refused, UsageError
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.model.times import moment
from dbos_tui.payloads import formats
from dbos_tui.payloads.encode import ENCODINGS, Encoding
from dbos_tui.sdk.declaration import Sdk
from dbos_tui.sdk.languages import SDKS


@dataclass(frozen=True)
class ScheduleFormat:
    """An SDK, and the serializer that the application has given it."""

    sdk: Sdk
    encoding: Encoding

    @property
    def tag(self) -> str | None:
        """Return the format tag for a scheduled run's row, or None if the SDK leaves those untagged."""
        return self.encoding.format.name if self.sdk.schedules.tags_runs else None


_LANGUAGES = [sdk.name.lower() for sdk in SDKS if sdk.encodings]
_WRITABLE = {each.format.name: ScheduleFormat(sdk, each) for sdk in SDKS for each in sdk.encodings}
_CUSTOM = "a custom format"
_RECOGNIZABLE = (formats.PICKLE.name, formats.SUPERJSON.name, formats.JACKSON.name)
_JSON_CONTEXTS = [name for name, writer in _WRITABLE.items() if writer.encoding.plain_contexts]
_PORTABLE_RUN = re.compile(r'\{"args":\["[0-9-]{10}T[0-9:.]{12}Z",')

LANGUAGE = ActionParam(
    "language", "Language", f"the owner's SDK, if no workflow shows it: {', '.join(_LANGUAGES)}"
)


def format_of_schedule(db: Connection, request: Request, draft: Draft, schedule: Row) -> ScheduleFormat:
    """Return the SDK and format for an existing schedule's runs. Raise Refused if we cannot write it."""
    text = schedule["context"]
    context = payloads.decode(Stored.of(text, None, Slot.CONTEXT)) if isinstance(text, str) else None
    if context and context.format in _RECOGNIZABLE:
        if not context.readable:
            raise Refused(f"its {context.format} context cannot be used: {context.reason}")
        writer = _choose_writer(request, draft, [context.format], _RECOGNIZABLE)
    else:
        found = _formats_in_use(db, _evidence(db, schedule))
        if not (context and context.readable and context.format == formats.JSON.name):
            raise _cannot_write(found)
        writer = _choose_writer(request, draft, found, _JSON_CONTEXTS)
    try:
        writer.encoding.run_input(moment(0), text)
    except (ValueError, TypeError, KeyError, AttributeError):
        raise Refused(f"its {writer.encoding.format.name} context is damaged") from None
    return writer


def format_of_owner(
    db: Connection, request: Request, draft: Draft, owner: str | None, evidence: Sequence[list[ExampleRun]]
) -> ScheduleFormat:
    """Return the SDK and format for a new schedule of this owner. `evidence` is workflows, closest first."""
    found, possible = _formats_in_use(db, evidence), list(_WRITABLE)
    if not found:
        forms = [formats.detect_format(text, slot=Slot.CONTEXT) for text in context_prefixes(db, owner)]
        found = sorted({form.name for form in forms if form and form.name in _RECOGNIZABLE})
        possible = list(_JSON_CONTEXTS if forms and not found else ENCODINGS)
    try:
        return _choose_writer(request, draft, found, possible)
    except Refused as refusal:  # the dialog lets the user choose another owner
        raise Objection(str(refusal)) from None


def language_of_schedule(db: Connection, schedule: Row) -> str | None:
    """Return the language of a schedule's owner, or None if unclear. The format need not be writable."""
    if language := payloads.language_of(None, str(schedule["context"])):
        return language
    found = _formats_in_use(db, _evidence(db, schedule))
    languages = {
        _WRITABLE[name].sdk.name if name in _WRITABLE else payloads.language_of(name) for name in found
    }
    return languages.pop() if len(languages) == 1 else None


def _formats_in_use(db: Connection, evidence: Iterable[list[ExampleRun]]) -> list[str]:
    """Return the formats of the first group of workflows that shows any.

    A portable tag is ignored, since every SDK can write one.
    """
    unnamed: set[str] = set()  # Python does not tag scheduled runs, so a later group may name their format
    for specimens in evidence:
        found = {each.tag for each in specimens if each.tag and each.tag != formats.PORTABLE.name}
        untagged = [each.workflow_id for each in specimens if not each.tag][:MOST_INPUTS]
        inputs = [each.input for each in read_payloads(db, untagged, [Slot.INPUT], OPENING_BYTES).values()]
        forms = {_format_of_untagged(stored.text) for stored in inputs if stored}
        found |= forms & formats.TAGGED.keys() - {formats.PORTABLE.name}
        if found := found - ENCODINGS.keys() if unnamed else found:
            return sorted(found)
        unnamed |= forms - ENCODINGS.keys()
    return sorted(unnamed)


def _format_of_untagged(opening: str) -> str:
    """Return the name of an untagged input's format, judging by its first bytes."""
    if _PORTABLE_RUN.match(opening):
        return formats.PORTABLE.name
    form = formats.detect_format(opening)
    return form.name if form else _CUSTOM


def _evidence(db: Connection, schedule: Row) -> Iterator[list[ExampleRun]]:
    """Yield the groups of workflows to infer a schedule's format from, closest first."""
    yield first_or_last_runs(db, schedule["schedule_name"], newest=True)
    owned = [each for each in recent_example_runs(db) if each.app == schedule.get("application_name")]
    yield [each for each in owned if each.name == schedule["workflow_name"]]
    yield owned


def _choose_writer(
    request: Request, draft: Draft, found: list[str], possible: Sequence[str]
) -> ScheduleFormat:
    """Return the SDK and serialization format for a schedule. `--language` is required unless one was
    found.

    `found` are the formats seen in workflows, and `possible` those that fit all else that is known.
    """
    found = [name for name in found if name in possible or name not in _WRITABLE] or found
    choices = {
        _WRITABLE[name].sdk.name.lower(): _WRITABLE[name] for name in found or possible if name in possible
    }
    if not choices:
        raise _cannot_write(found)
    names = draft.suggestions[LANGUAGE.name] = list(choices)
    either = " or ".join(filter(None, (", ".join(names[:-1]), names[-1])))
    asked = (option_text(request, LANGUAGE.name) or "").lower()
    if len(found) == 1:
        draft.defaults[LANGUAGE.name] = names[0]
    elif not asked:
        seen = f"its owner's workflows mix {' and '.join(found)}" if found else "no workflow shows its SDK"
        raise Objection(f"{seen}: give --language {either}")
    if asked and asked not in choices:
        mistake = Objection if asked in _LANGUAGES else UsageError
        raise mistake(f"--language must be {either} here, not '{asked[:80]}'")
    writer = choices[asked or names[0]]
    if not found:
        draft.warnings.append(
            f"No workflow here confirms that the owner reads {writer.encoding.format.name}."
        )
    return writer


def _cannot_write(found: Sequence[str]) -> Refused:
    name = next((name for name in found if name not in _WRITABLE), _CUSTOM)
    return Refused(f"its owner uses the format {name}, which only the application can write; use its own SDK")
