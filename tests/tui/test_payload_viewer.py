from contextlib import asynccontextmanager

import pytest
from textual import events
from textual.app import App
from textual.scrollbar import ScrollTo

from dbos_tui.model.stored import Slot, Stored
from dbos_tui.payloads import decode
from dbos_tui.present.payloads.rendering import outline
from dbos_tui.text.safe import safe
from dbos_tui.tui.views.payload_viewer import PayloadViewer
from tests.payloads.stored import from_json, read

pytestmark = pytest.mark.quick

ORDER = {"id": "o-1", "lines": {"sku": "tab\there", "qty": 2}, "note": "word " * 12 + "end"}


class Host(App):
    def compose(self):
        yield PayloadViewer()


@asynccontextmanager
async def showing(payload):
    async with Host().run_test(size=(44, 10)) as pilot:
        viewer = pilot.app.query_one(PayloadViewer)
        viewer.show(outline(payload))
        await pilot.pause()
        yield pilot, viewer


def screen(viewer):
    return (
        "\n".join(viewer.render_line(y).text.rstrip() for y in range(viewer.size.height)).rstrip().split("\n")
    )


async def test_moving_folding_wrapping_and_raw_text():
    async with showing(from_json(ORDER)) as (pilot, viewer):
        await pilot.press("j", "down", "enter")
        assert screen(viewer) == [
            " ▾{",
            '    "id": "o-1",',
            '▌▸  "lines": { … },',
            '    "note": "word word word word word word',
            '      word word word word word word end"',
            "  }",
        ]
        await pilot.press("w")
        assert len(screen(viewer)) == 5
        await pilot.press("l", "l", "l", "l", "l")
        assert screen(viewer)[3].endswith('word end"')
        await pilot.press("w", "v")
        assert screen(viewer)[0].startswith('▌ {"id": "o-1", "lines"')
        assert viewer.selected_text() == viewer.payload.stored.text
        await pilot.press("v", "plus", "j")
        assert viewer.selected_text() == "tab\there"
        await pilot.press("minus")
        assert viewer.selected_text() == '{\n  "sku": "tab\\there",\n  "qty": 2\n}'


async def test_an_equal_payload_changes_nothing_and_another_starts_afresh(monkeypatch):
    async with showing(from_json(ORDER)) as (pilot, viewer):
        assert viewer.search("word") == 12
        await pilot.press("minus")
        before = [viewer.render_line(y) for y in range(10)]
        with monkeypatch.context() as patch:
            repaints = []
            patch.setattr(viewer, "refresh", lambda *args, **kwargs: repaints.append(args))
            viewer.show(outline(from_json(ORDER)))
            assert repaints == []
        assert [viewer.render_line(y) for y in range(10)] == before
        viewer.show(outline(from_json("word")))
        assert screen(viewer) == ['▌ "word"']
        assert not any(segment.style.reverse for segment in viewer.render_line(0))


async def test_search_marks_matches_without_colour_and_walks_them():
    async with showing(from_json([f"row {n}" for n in range(500)])) as (pilot, viewer):
        assert viewer.search("ROW 49") == 11
        await pilot.press("n", "n", "N")
        assert viewer.selected_text() == "row 490"
        marked = [segment for y in range(10) for segment in viewer.render_line(y) if segment.style.reverse]
        assert {segment.text for segment in marked} == {"row 49"}
        assert sum(bool(segment.style.underline) for segment in marked) == 1


async def test_paging_the_wheel_the_scrollbar_and_clicks():
    async with showing(from_json([{"n": n} for n in range(500)])) as (pilot, viewer):
        await pilot.press("pagedown")
        assert screen(viewer)[1:3] == [" ▾  {", '      "n": 3']
        await pilot.press("G")
        assert screen(viewer)[-1] == "▌ ]"
        assert viewer.scroll_y == viewer.max_scroll_y > 1000
        viewer.post_message(ScrollTo(y=0))
        viewer.post_message(events.MouseScrollDown(viewer, 5, 5, 0, 0, 0, False, False, False))
        await pilot.pause()
        assert screen(viewer)[0] == '      "n": 0'
        await pilot.click(viewer, offset=(6, 2))
        assert screen(viewer)[2] == "▌▸  { … },"


async def test_previews_offer_loading_and_messages_offer_nothing():
    def preview(size):
        return decode(Stored("[1,2", "portable_json", Slot.OUTPUT, size, whole=False))

    async with showing(preview(2_000_000)) as (pilot, viewer):
        assert screen(viewer)[1:] == ["  L loads it whole, s saves it to a file", "  [1,2", "  …"]
        viewer.show_message("Loading [b]…")
        await pilot.pause()
        assert (screen(viewer), viewer.payload) == (["  Loading [b]…"], None)


async def test_hostile_text_is_spelled_out_and_values_are_highlighted():
    async with showing(read("[/b]\x1b[2J\u202e界:smile:", "DBOS_JSON", Slot.ERROR)) as (_, viewer):
        assert screen(viewer) == ["▌ Error: [/b]\\x1b[2J\\u202e界:smile:"]
        assert viewer.render_line(0).cell_length == viewer.size.width
        viewer.show(outline(from_json({"key": "text", "n": 1})))
        colours = {segment.text: segment.style.color for y in (1, 2) for segment in viewer.render_line(y)}
        assert len({colours['"key"'], colours['"text"'], colours["1"], colours[": "]}) == 4


async def test_text_of_several_lines_reads_as_lines_and_copies_exactly():
    sql = 'SELECT "a"\n\tFROM t\x1b[2J'
    async with showing(from_json({"q": [sql], "one": "line\n"})) as (pilot, viewer):
        lines = [line.strip(" ▌▾") for line in screen(viewer)]
        assert lines[2:6] == ['"""', 'SELECT "a"', "FROM t" + safe("\x1b[2J"), '"""']
        assert lines[7] == '"one": "line\\n"'
        await pilot.press("j", "j", "j")
        assert viewer.selected_text() == sql
        await pilot.press("k", "enter")
        assert screen(viewer)[2].endswith('""" … """')
