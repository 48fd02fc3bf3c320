"""The filter and the column that each row of a laid-out input gives."""

import json
import random

import pytest

from dbos_tui import payloads
from dbos_tui.model.filters import parse_filter
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.payloads.fields import has_field, values_at
from dbos_tui.present.payloads.layout import decoded_lines
from dbos_tui.present.payloads.row_paths import column_for_row, filter_for_row

pytestmark = pytest.mark.quick


def random_value(dice, depth):
    if depth and dice.random() < 0.7:
        items = [random_value(dice, depth - 1) for _ in range(dice.randrange(4))]
        return items if dice.random() < 0.4 else {f"k {place}": item for place, item in enumerate(items)}
    return dice.choice([1, 1, None, True, 2.5, "a*b", 'say "hi", then', "two\nlines\nmore", "x" * 4_500])


@pytest.mark.parametrize("seed", range(40))
def test_each_row_leads_back_to_its_own_value(seed):
    dice = random.Random(seed)
    given = {
        "positionalArgs": [random_value(dice, 3) for _ in range(2)],
        "namedArgs": {"n": random_value(dice, 2)},
    }
    payload = payloads.decode(Stored.of(json.dumps(given), "portable_json", Slot.INPUT))
    sheet = decoded_lines(payload)
    for row, value in enumerate(sheet.values):
        column = column_for_row(sheet, row, payload)
        assert column == "input" or any(each is value for each in values_at(payload.value, column[4:]))
        text = filter_for_row(sheet, row, payload)
        assert (text is None) == (isinstance(value, list | dict) or value == "x" * 4_500)
        if text:
            assert has_field(payload.value, parse_filter(text).terms[0].values[0].pieces)
