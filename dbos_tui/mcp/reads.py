"""A tool for each declared read. Its answer is the command's JSON, a page at a time."""

import re
from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import Any

from dbos_tui.api import Database
from dbos_tui.mcp.size_limit import ANSWER_CHARS, ROW_CHARS, as_json, shortened_to
from dbos_tui.mcp.tool import Tool
from dbos_tui.model.errors import Cancelled, UsageError
from dbos_tui.model.filters import KEYS
from dbos_tui.model.notes import Note, capped
from dbos_tui.present.json_documents import Document
from dbos_tui.present.payloads.redaction import Redactor, redacted
from dbos_tui.reads.declaration import Answer, Read, ReadParam, SingleOutput, TableOutput

MOST_NOTES = 20
_CURSOR = ReadParam("cursor", "from the last answer, to go on from it; give the other arguments as before")
_FILTER_SYNTAX = f"Every tool's filter is like `status:error name:check* since:2h`. Keys: {' '.join(KEYS)}"
_CONTINUE_HINT = "pass the cursor to go on"
_SHORTENED = "long values are cut, where it says <cut>"


def tool_for(read: Read[..., Any]) -> Tool:
    description = f"{read.help}. {_FILTER_SYNTAX}" if read.name == "workflow list" else read.help
    return Tool(read.words, description, [*read.params, _CURSOR], partial(_answer, read))


def _answer(read: Read[..., Any], database: Database, given: dict[str, Any]) -> Document:
    cursor = re.fullmatch(r"after:(.+)|skip:([0-9]{1,12})|", given.get("cursor", ""), re.DOTALL)
    if cursor is None:
        raise UsageError("that is not a cursor from an earlier answer")
    answer, skip = database.ask(read, given, after=cursor[1]), int(cursor[2]) if cursor[2] else None
    shape = answer.shape or read.shape
    redactor = Redactor(database.disclosure, read.value_keys, read.message_keys)

    def shown(document: Any) -> Any:
        result = redactor.document(document)
        answer.notes += (note for note in redactor.notes if note not in answer.notes)
        return result

    match shape:
        case TableOutput():
            rows = (shown(shape.json(row)) for row in islice(answer.rows, skip, None))
            return _page(answer, rows, skip or 0)
        case SingleOutput():
            return _single_result(answer, shown(shape.json(answer.only)), skip)
    return _single_result(answer, redactor.value("".join(answer.rows)), skip)


def _page(answer: Answer[Any], documents: Iterable[Any], skip: int) -> Document:
    """Return a reply with as many rows as fit the size limit, and a cursor for the rest."""
    rows: list[Any] = []
    notes, room, after = [], ANSWER_CHARS, None
    try:
        for document in documents:
            row = shortened_to(document, ROW_CHARS)
            if (room := room - len(as_json(row)) - 1) < 0:
                notes.append(capped(f"cut after {len(rows):,} rows; {_CONTINUE_HINT}"))
                cursor = f"after:{after}" if after else f"skip:{skip + len(rows)}"
                return _reply({"rows": rows}, [*answer.notes, *notes], cursor)
            rows.append(row)
            notes += [capped(_SHORTENED)] if row is not document else []
            after = answer.cursor
    except Cancelled as late:
        if not answer.cursor:
            raise
        notes.append(capped(f"{late}; {_CONTINUE_HINT}"))
    meaning = {"meaning": answer.empty} if answer.empty and not (rows or skip or answer.cursor) else {}
    return _reply(
        {"rows": rows, **meaning}, [*answer.notes, *notes], answer.cursor and f"after:{answer.cursor}"
    )


def _single_result(answer: Answer[Any], document: Any, skip: int | None) -> Document:
    """Return a reply with one document, shortened if too large. Its cursor then pages through the full
    JSON.
    """
    if skip is not None:
        text = as_json(document)
        end = skip + ANSWER_CHARS // 2  # escaping it again can double it
        notes = [capped(f"characters {skip:,} to {min(end, len(text)):,} of {len(text):,}")]
        return _reply({"text": text[skip:end]}, notes, f"skip:{end}" if end < len(text) else None)
    shortened = shortened_to(document, ANSWER_CHARS)
    if shortened is document:
        return _reply({"result": document}, answer.notes, None)
    note = capped(f"{_SHORTENED}; the cursor gives the whole JSON, in pieces")
    return _reply({"result": shortened}, [*answer.notes, note], "skip:0")


def _reply(body: Document, notes: list[Note], cursor: str | None) -> Document:
    distinct = list(dict.fromkeys(notes))[-MOST_NOTES:]
    return {
        **body,
        "notes": [{"kind": n.kind.value, "text": redacted(n.text)[:500]} for n in distinct],
        "cursor": cursor,
    }
