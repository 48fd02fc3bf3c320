"""A diff as aligned rows, and how one row's two values differ."""

from dataclasses import dataclass

from dbos_tui.model.diff import Diff
from dbos_tui.model.stored import Stored
from dbos_tui.present.columns import Toned


@dataclass(frozen=True, slots=True)
class DiffRow:
    label: str
    left: str
    right: str
    differs: bool
    first_divergence: bool = False
    is_step: bool = False
    left_value: Stored | None = None
    right_value: Stored | None = None


def diff_rows(diff: Diff) -> list[DiffRow]:
    """Facts first, then steps."""
    return [DiffRow("ID", diff.left.workflow.id, diff.right.workflow.id, False)]


def diff_sentence(diff: Diff) -> str:
    return ""


def value_diff(row: DiffRow) -> list[Toned]:
    """Safe lines: `- ` is only on the left, `+ ` only on the right."""
    return [Toned(f"- {row.left}"), Toned(f"+ {row.right}")]
