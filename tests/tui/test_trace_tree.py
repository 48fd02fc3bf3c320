"""The bars of a trace's rows."""

import pytest

from dbos_tui.model.workflow import Workflow
from dbos_tui.tui.views.trace_tree import TraceRow


@pytest.mark.quick
@pytest.mark.parametrize(
    ("created", "spawned", "begins"), [(5_000, 5_700, 5_700), (5_000, 9_700, 5_000), (5_650, 5_700, 5_650)]
)
def test_a_child_with_whole_second_times_begins_at_the_step_that_started_it(created, spawned, begins):
    child = Workflow("child", "SUCCESS", "ship", created, 7_000, completed_at=7_000)
    row = TraceRow(1, child, spawned_at=spawned)
    assert row.stretches(10_000)[0].start == begins
    assert row.took(10_000) == 7_000 - created
