"""The TUI never tells its user to type a flag, and its dialogs open with few choices."""

import ast
from pathlib import Path

import pytest

import dbos_tui
from dbos_tui.actions.catalog import ACTIONS
from dbos_tui.tui.dialogs.action_form import MAIN_PARAMS
from dbos_tui.tui.views.wording import flags_in, without_flags

pytestmark = pytest.mark.quick

PACKAGE = Path(dbos_tui.__file__).parent
# Texts about options that the TUI does not have, and reports, which are meant to hold commands.
COMMAND_LINE_ONLY = (
    "actions/workflows/code_fit.py",
    "reads/drain/",
    "reads/metrics/",
    "reads/report/",
    "reads/stats/by_value.py",
    "reads/workflows/wait.py",
)
PARAMS = [param for action in ACTIONS for param in action.all_params]


def texts_in(folder):
    """Yield the file and text of each string in a folder's code that is a phrase, except docstrings."""
    for path in sorted((PACKAGE / folder).rglob("*.py")):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
            if is_text and node not in docstrings and " " in node.value:
                yield path.relative_to(PACKAGE).as_posix(), node.value


@pytest.mark.parametrize(("folder", "params"), [("actions", PARAMS), ("diagnosis", ()), ("reads", ())])
def test_no_text_of_a_plan_a_diagnosis_or_a_read_keeps_a_flag(folder, params):
    with_flags = [
        (name, text)
        for name, text in texts_in(folder)
        if flags_in(text) and not name.startswith(COMMAND_LINE_ONLY)
    ]
    assert with_flags
    assert [(name, text) for name, text in with_flags if flags_in(without_flags(text, params))] == []


def test_text_that_only_looks_like_a_flag_is_left_alone():
    assert without_flags("order--step failed: --verbose", PARAMS) == "order--step failed: --verbose"


def test_each_dialog_opens_with_at_most_two_of_its_own_optional_fields():
    declared = {action.name: {param.name for param in action.params} for action in ACTIONS}
    for name, main in MAIN_PARAMS.items():
        assert len(main) <= 2
        assert set(main) <= declared[name]
