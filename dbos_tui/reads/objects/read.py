"""`object list` and `object get`."""

import sys
from dataclasses import replace

from dbos_tui.db.queries import objects as queries
from dbos_tui.model.errors import NotFound, Refused, UsageError
from dbos_tui.model.notes import Note, capped, unavailable
from dbos_tui.model.objects import DurableObject, ObjectDetail, ObjectKey
from dbos_tui.model.scope import EVERYTHING, Scope
from dbos_tui.model.words import listed
from dbos_tui.reads.declaration import (
    DEFAULT_LIMIT,
    LIMIT,
    Answer,
    Read,
    ReadParam,
    SingleOutput,
    TableOutput,
)
from dbos_tui.reads.inspector import Inspector
from dbos_tui.reads.objects.present import OBJECT_COLUMNS, detail_lines, object_detail_json, object_json
from dbos_tui.reads.workflows.detail import FULL, with_full_text

MOST_KEYS = 1_000
MOST_CALLS = 20


def _ids_by_name(names: queries.ObjectNames, address: str | None) -> dict[str, str | None]:
    """Return each durable object name that `address` can mean, with the ID that follows it or None.

    `address` is `NAME` or `NAME/ID`, and both parts may hold slashes. None means every name.
    """
    return {
        name: None if address in (None, name) else str(address)[len(name) + 1 :]
        for name in names.all
        if address in (None, name) or str(address).startswith(f"{name}/")
    }


def _find(
    inspector: Inspector, names: queries.ObjectNames, wanted: dict[str, str | None], scope: Scope, most: int
) -> tuple[list[ObjectKey], list[Note]]:
    """Return the keys of durable objects, and notes on what was not searched.

    The recently called come first, newest first, and then others that have state.
    """

    def in_scope(app: str | None) -> bool:
        return app is None or scope.apps is None or app in scope.apps

    db, notes = inspector.db, _notes_on_state(inspector)
    calls = queries.recent_calls(db, [(name, wanted[name]) for name in names.called if name in wanted])
    newest = sorted((call for each in calls for call in each), key=lambda call: -(call[0] or 0))
    kinds = [(app, name, wanted[name]) for app, name in names.stored if name in wanted and in_scope(app)]
    called = dict.fromkeys(key for _, key in newest if in_scope(key.app))
    # An unclaimed call is counted with the object of the same name and ID, if there is one.
    unclaimed = [key for key in called if key.app is None]
    kinds += [
        (app, name, key.id) for app, name, only in kinds for key in unclaimed if key.name == name and not only
    ]
    keys = [*called, *queries.stored_objects(db, kinds, most)]
    claimed = {key._replace(app=None): key for key in keys if key.app is not None}
    found = list(dict.fromkeys(claimed.get(key, key) for key in keys))
    if (
        len(found) < most
        and None in wanted.values()
        and any(len(each) == queries.RECENT_CALLS for each in calls)
    ):
        text = (
            f"objects with no state are found only in the newest {queries.RECENT_CALLS:,} calls of each name"
        )
        notes.append(capped(text))
    if queries.MOST_NAMES in (len(names.stored), len(names.called)):
        notes.append(capped(f"only the first {queries.MOST_NAMES} names of objects were looked at"))
    return found, notes


def _notes_on_state(inspector: Inspector) -> list[Note]:
    schema = inspector.db.schema
    if reason := schema.lacks(queries.STATE):
        return [unavailable(f"state is unknown: {'this export has none' if schema.is_export else reason}")]
    return []


def _none_found(names: queries.ObjectNames, address: str | None) -> str:
    if address is None:
        return "there are no durable objects"
    others = f"; the names here are {listed(names.all)}" if names.all else ""
    return f"no durable object matches '{address}'{'' if _ids_by_name(names, address) else others}"


def _list(inspector: Inspector, name: str | None = None, limit: int = DEFAULT_LIMIT) -> Answer[DurableObject]:
    names, most = queries.read_names(inspector.db), limit or sys.maxsize - 1
    keys, notes = _find(inspector, names, _ids_by_name(names, name), inspector.scope, most + 1)
    if len(keys) > most:
        notes.append(capped(f"there are more than these {most:,}; the most recently called are shown"))
    rows = queries.read_summaries(inspector.db, keys[:most])
    rows.sort(key=lambda row: (-row.active_at, row.key.address))
    return Answer(rows, notes, _none_found(names, name))


def object_detail(
    inspector: Inspector, summary: DurableObject, most_keys: int = MOST_KEYS
) -> Answer[ObjectDetail]:
    """Return a durable object's state, with large values as previews, and its newest calls."""
    state, calls = queries.read_state_and_calls(inspector.db, summary.key, most_keys + 1, MOST_CALLS + 1)
    cut = ("state",) * (len(state) > most_keys) + ("calls",) * (len(calls) > MOST_CALLS)
    detail = ObjectDetail(summary, tuple(state[:most_keys]), tuple(calls[:MOST_CALLS]), cut)
    notes = [capped(f"only the first {most_keys:,} keys of the state are shown")] * ("state" in cut)
    return Answer([detail], notes)


def _get(inspector: Inspector, address: str, full: bool = False) -> Answer[ObjectDetail]:
    if "/" not in address:
        raise UsageError("name the object as NAME/ID, such as Cart/42; `object list` shows them")
    names = queries.read_names(inspector.db)
    wanted = {name: each for name, each in _ids_by_name(names, address).items() if each is not None}
    keys, notes = _find(inspector, names, dict(wanted), EVERYTHING, 1)
    if not keys:
        raise NotFound("; ".join([_none_found(names, address), *(note.text for note in notes)]))
    keys = [key for key in keys if key.app in (inspector.scope.apps or ())] or keys
    if len(keys) > 1:
        owners = listed(sorted({key.app or "none" for key in keys}))
        raise Refused(f"'{address}' names an object in each of the applications {owners}; choose with --app")
    answer = object_detail(inspector, queries.read_summaries(inspector.db, keys)[0])
    state = (replace(e, value=with_full_text(inspector, e.value, whole=full)) for e in answer.only.state)
    return Answer([replace(answer.only, state=tuple(state))], [*notes, *answer.notes])


OBJECTS = Read(
    ("object", "list"),
    "list durable objects, the most recently active first",
    _list,
    TableOutput(OBJECT_COLUMNS, object_json),
    (ReadParam("name", "only the objects of this name", metavar="NAME", positional=True), LIMIT),
    lists=True,
)
OBJECT = Read(
    ("object", "get"),
    "show a durable object's state and newest calls",
    _get,
    SingleOutput(detail_lines, object_detail_json),
    (
        ReadParam("object", "NAME/ID", metavar="NAME/ID", positional=True, required=True, keyword="address"),
        FULL,
    ),
)
