import json

import pytest

from dbos_tui.model.stored import Slot, Stored
from dbos_tui.payloads import decode, is_null, is_stream_end, wake_time_ms
from dbos_tui.present.payloads.rendering import as_text, payload_json
from tests.payloads.stored import LINES, SAMPLES, present_every_way, sample

pytestmark = pytest.mark.quick

LANGUAGES = {"python": "Python", "typescript": "TypeScript", "go": "Go", "java": "Java"}
COLUMNS = {
    "inputs": Slot.INPUT,
    "output": Slot.OUTPUT,
    "error": Slot.ERROR,
    "value": Slot.EVENT,
    "message": Slot.MESSAGE,
    "context": Slot.CONTEXT,
}


@pytest.mark.parametrize("line", LINES, ids=lambda line: f"{line['sdk']} {line['note'][:40]}")
def test_each_sample_shows_what_it_holds(line):
    stored = sample(line)
    payload = decode(stored)
    present_every_way(payload)
    assert payload.readable == (stored.tag not in ("zlib_b85", "prefixed_json"))
    assert payload.language in (LANGUAGES[line["sdk"]], None)
    for shown in (as_text(payload), json.dumps(payload_json(payload), ensure_ascii=False)):
        assert [text for text in line["shows"] if text not in shown] == []
    assert is_stream_end(stored) == ("end-of-stream" in line["note"])
    if not line["shows"]:
        assert is_null(payload) or is_stream_end(stored) or wake_time_ms(stored)


@pytest.mark.parametrize("sdk", ["go", "java"])
def test_every_payload_of_a_sample_database_reads(sdk):
    tables = json.loads((SAMPLES / f"{sdk}.json").read_text("utf-8"))["tables"]
    cells = [
        (row, Stored.of(row[column], row.get("serialization"), slot))
        for rows in tables.values()
        for row in rows
        for column, slot in COLUMNS.items()
        if row.get(column)
    ]
    assert len(cells) > 50
    for row, stored in cells:
        payload = decode(stored)
        assert payload.readable, (stored, payload.reason)
        assert "@class" not in as_text(payload)
        present_every_way(payload)
        if row.get("function_name") == "DBOS.sleep":
            assert 0 <= wake_time_ms(stored) - row["started_at_epoch_ms"] + 1000 < 40 * 86_400_000
