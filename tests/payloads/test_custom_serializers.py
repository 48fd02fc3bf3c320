"""Formats that we read under a tag that we do not know, and decoder programs for the rest."""

import base64
import gzip
import json
import os
import pickle
import random
import sys
import zlib

import pytest

from dbos_tui.config.decoders import decoding_with
from dbos_tui.model.stored import Slot, Stored
from dbos_tui.payloads import decode, decoder_programs
from dbos_tui.payloads.replacing import with_strings_replaced
from dbos_tui.present.payloads.rendering import caption
from tests.payloads.shop import WritesAFile
from tests.payloads.stored import LINES, data, from_bytes, present_every_way, read, sample

DECODER = """
import json, os, sys, time
for line in sys.stdin:
    text = json.loads(line)["text"]
    if text == "hang":
        time.sleep(600)
    if text == "crash":
        sys.exit(7)
    if text == "twice":
        print('{"value": "first"}', flush=True)
        time.sleep(0.1)
    if text == "last":
        sys.exit(print('{"value": "bye"}\\n'))
    while text == "flood":
        print("x" * 1_000_000, end="")
    print(text[4:] if text.startswith("say ") else json.dumps({"value": [text, os.getpid()]}), flush=True)
"""


def packed(content, compress=zlib.compress):
    return base64.b64encode(compress(content)).decode()


@pytest.mark.quick
@pytest.mark.parametrize("wrap", [bytes.decode, packed, lambda text: packed(text, gzip.compress)])
def test_what_the_sdks_wrote_reads_the_same_under_another_name(wrap):
    tags = set()
    for stored in map(sample, LINES):
        is_telling = stored.tag != "java_jackson" or stored.text.startswith(('{"@class"', '["'))
        if stored.tag in ("py_pickle", "js_superjson", "java_jackson", "portable_json") and is_telling:
            original, guessed = decode(stored), read(wrap(stored.text.encode()), "shop", stored.slot)
            if original.readable and stored.text:
                assert data(guessed) == data(original), stored
                assert caption(guessed).startswith("shop (guess)")
                tags.add(stored.tag)
    assert len(tags) == 4


@pytest.mark.quick
@pytest.mark.parametrize("tag", ["shop", None])
@pytest.mark.parametrize("level", [0, 1, 5, 6, 9])
def test_a_compressed_pickle_is_read_and_never_run(tag, level, tmp_path):
    text = packed(pickle.dumps([WritesAFile(str(tmp_path / "ran")), 1]), lambda b: zlib.compress(b, level))
    assert data(read(text, tag))[1] == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.quick
def test_the_limits_apply_to_decompressed_content():
    assert "32 MB once decompressed" in read(packed(bytes(33_000_000)), "shop").reason
    assert "150 levels" in read(packed(b"[" * 200 + b"]" * 200), "shop").reason


@pytest.mark.quick
def test_damaged_compression_makes_only_that_payload_unreadable():
    chance, whole = random.Random(1), zlib.compress(pickle.dumps({"order": list(range(50))}))
    for _ in range(300):
        at = chance.randrange(len(whole) - 1)
        payload = from_bytes(
            whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :][: chance.randrange(200)], "x"
        )
        assert not payload.readable or data(payload) == {"order": list(range(50))}
        present_every_way(payload)


@pytest.mark.quick
def test_a_signed_pickle_is_not_rewritten():
    text = base64.b64encode(pickle.dumps("child-1") + b"signature").decode()
    assert with_strings_replaced(Stored.of(text, "signed", Slot.OUTPUT), {"child-1": "child-2"}) is None


@pytest.fixture
def decoder(tmp_path):
    command = (sys.executable, "-S", "-c", DECODER)
    with decoding_with({"acme": command, "": command}, tmp_path / "config.toml"):
        yield lambda text, tag="acme", slot=Slot.OUTPUT: read(text, tag, slot)


def test_a_decoder_starts_once_and_gets_any_text_whole(decoder):
    texts = ["one", "two\nlines \u2028 $(id) é", "x" * 500_000, ""]
    answers = [data(decoder(text)) for text in texts]
    assert [text for text, _ in answers] == texts
    assert len({pid for _, pid in answers}) == 1
    assert caption(decoder("one")).startswith("acme (decoder)")


def test_a_decoder_stops_when_the_inspector_exits(tmp_path):
    with decoding_with({"acme": (sys.executable, "-S", "-c", DECODER)}, tmp_path / "config.toml"):
        _, pid = data(read("one", "acme"))
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    assert not read("one", "acme").readable


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("hang", "no answer within 0.2s"),
        ("crash", "ended with status 7"),
        ("flood", "more than 32 MB"),
        ("say hello", "one line of JSON"),
        ("say [1]", "one line of JSON"),
        ("say " + "[" * 5000, "one line of JSON"),
        ('say {"value": ' + "[" * 200 + "]" * 200 + "}", "150 levels"),
        ('say {"text": "<xml/>"}', "no format that is known"),
        ('say {"error": "no such key \\u001b[2J"}', "says: no such key"),
    ],
    ids=lambda each: each[:12],
)
def test_a_decoder_failure_affects_only_that_payload(decoder, monkeypatch, text, reason):
    assert data(decoder("before"))[0] == "before"
    with monkeypatch.context() as patch:
        if text == "hang":
            patch.setattr(decoder_programs, "ANSWER_SECONDS", 0.2)
        payload = decoder(text)
    assert reason in payload.reason
    present_every_way(payload)
    assert data(decoder("after"))[0] == "after"


def test_an_extra_answer_is_not_used_for_the_next_payload(decoder):
    for text in ('say {"value": 1}\n{"value": 2}', "twice"):
        assert "more than one line" in decoder(text).reason
        assert data(decoder(f"after {text}"))[0] == f"after {text}"


def test_a_decoder_that_exits_after_an_answer_is_restarted(decoder):
    assert data(decoder("last")) == "bye"
    assert data(decoder("next"))[0] == "next"


def test_a_decoder_that_keeps_failing_is_paused(decoder, monkeypatch):
    monkeypatch.setattr(decoder_programs, "FAILING_SECONDS", 0)
    decoder("crash")
    assert "keeps failing, and is left for a minute: it ended with status 7" in decoder("next").reason


def test_no_shell_reads_the_command(tmp_path):
    with decoding_with({"acme": ("touch made; true",)}, tmp_path / "config.toml"):
        assert "cannot be started: touch made; true: No such file" in read("text", "acme").reason
    assert not list(tmp_path.iterdir())


def test_an_untagged_decoder_gets_only_what_no_sdk_wrote(decoder):
    assert data(decoder(base64.b64encode(pickle.dumps(5)).decode(), None)) == 5
    assert data(decoder('{"sealed": 1}', None))[0] == '{"sealed": 1}'
    assert data(decoder('say {"error": "not mine"}', None, Slot.ERROR))["message"].startswith("say")
    assert not decoder("text", "another_tag").readable


def test_an_answer_is_read_as_an_input_or_error_by_its_column(decoder):
    def answer(value, slot):
        return data(decoder("say " + json.dumps({"value": value}), slot=slot))

    assert answer(["a", 1], Slot.INPUT) == {"args": ["a", 1], "kwargs": {}}
    assert answer({"name": "Declined", "message": "no"}, Slot.ERROR)["type"] == "Declined"
    assert answer(None, Slot.OUTPUT) is None
