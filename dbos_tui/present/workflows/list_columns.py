"""The workflow list's columns, with those that the user added and the places where a value was found."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from dbos_tui.model.list_columns import ERROR, INPUT, FieldValue
from dbos_tui.model.workflow import ValueMatch, Workflow
from dbos_tui.present.json_documents import Document, workflow_json
from dbos_tui.present.tables import WORKFLOW_COLUMNS
from dbos_tui.text.columns import NAME_CELLS, Column, Tone, Toned

FieldsOf = Callable[[Workflow], Mapping[str, FieldValue]]

_CUT_FIRST = NAME_CELLS + 1  # a column that may be this wide is narrowed before the others
# How the usual columns give way to the added ones.
_BESIDE_ADDED = {
    "NAME": lambda column: replace(column, least=12, most=_CUT_FIRST),
    "ID": lambda column: replace(column, least=13),
    "APP": lambda column: replace(column, drop_priority=2),
    "CREATED": lambda column: replace(column, drop_priority=1),
    "TOOK": lambda column: replace(column, drop_priority=2),
}


def list_columns(
    added: Sequence[str], fields_of: FieldsOf, *, shows_matches: bool = False, preview: bool = False
) -> list[Column[Workflow]]:
    """Return the list's columns. With `preview`, the input fills whatever width is spare."""
    extra = [
        Column[Workflow]("FOUND IN", lambda w, _: matches_label(w.matches), least=20, most=80)
    ] * shows_matches
    extra += (_field_column(name, fields_of) for name in added)
    usual = [_BESIDE_ADDED.get(c.title, lambda same: same)(c) if extra else c for c in WORKFLOW_COLUMNS]
    titles = [column.title for column in usual]
    if preview:
        spare = replace(_field_column(INPUT, fields_of, Tone.MUTED), least=20, most=20, drop_priority=3)
        usual.insert(titles.index("VERSION") + 1, spare)
    after_id = titles.index("ID") + 1
    return [*usual[:after_id], *extra, *usual[after_id:]]


def _field_column(name: str, fields_of: FieldsOf, tone: Tone = Tone.PLAIN) -> Column[Workflow]:
    def cell(workflow: Workflow, _: object) -> Toned:
        value = fields_of(workflow).get(name, FieldValue())
        if value.is_unread:
            return Toned(f"({value.text})", Tone.MUTED)
        return Toned(value.text, Tone.BAD if name == ERROR else tone)

    title = (name.partition(".")[2] or name).upper()
    if any(title == column.title for column in WORKFLOW_COLUMNS):
        title = name.upper()
    return Column(title, cell, least=8, most=NAME_CELLS if name == ERROR else _CUT_FIRST)


def matches_label(matches: Sequence[ValueMatch]) -> str:
    """Return where in a workflow a search matched, such as "step 2 create_order, event order_id"."""

    def label(match: ValueMatch) -> str:
        step = match.function_id if match.part.startswith("step") else None
        place = " ".join(str(word) for word in (match.part, step, match.name) if word is not None)
        return f"{place}{':' * bool(match.name)} {match.path}" if match.path else place

    return ", ".join(dict.fromkeys(map(label, matches)))


def listed_json(workflow: Workflow) -> Document:
    """Return a row of `workflow list`, with `matches` and `fields` if it has any."""
    document = workflow_json(workflow)
    if workflow.matches:
        document["matches"] = [match._asdict() for match in workflow.matches]
    if workflow.fields:
        document["fields"] = {name: value.data for name, value in workflow.fields}
    return document
