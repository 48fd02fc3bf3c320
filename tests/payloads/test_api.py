import subprocess
import sys

import pytest
from dbos import ExternalObjectRef

from dbos_tui.model.stored import Slot, Stored
from dbos_tui.payloads import contains, decode, error_chain, is_null, language_of, root_error, wake_time_ms
from tests.payloads import shop
from tests.payloads.stored import LINES, data, from_json, line, noted, pickled, read, written_by


@pytest.mark.quick
@pytest.mark.parametrize(
    ("text", "tag", "expected"),
    [
        ("1", "portable_json", ("portable_json", "tagged", True, None)),
        ("1", "rust_serde", ("rust_serde", "tagged", True, "Rust")),
        ("gAROLg==", None, ("py_pickle", "inferred", True, "Python")),
        ("gASVRAAA", None, ("py_pickle", "inferred", False, "Python")),
        ("ImhpIg==", "", ("DBOS_JSON", "inferred", True, "Go")),
        ("1234", None, ("json", "inferred", True, None)),
        ('{"json":1}', None, ("json", "inferred", True, None)),
        ("v1:opaque", None, ("unknown", "inferred", False, None)),
        ("[1]", "mine", ("mine", "guess", True, None)),
        ("WzFd", "mine", ("mine", "guess", True, None)),
        ("gAROLg==", "mine", ("mine", "guess", True, "Python")),
        ("v1:opaque", "mine", ("mine", "tagged", False, None)),
        ("", "py_pickle", ("py_pickle", "tagged", False, "Python")),
        ("{", "portable_json", ("portable_json", "tagged", False, None)),
    ],
)
def test_a_payload_reports_its_format_certainty_and_language(text, tag, expected):
    payload = read(text, tag)
    assert (payload.format, payload.certainty, payload.readable, payload.language) == expected
    assert (payload.reason is None) == payload.readable


@pytest.mark.quick
def test_a_context_that_looks_like_a_java_box_stays_whole():
    assert data(read('{"args":[1]}', None, Slot.CONTEXT)) == {"args": [1]}


@pytest.mark.quick
def test_a_preview_is_not_decoded_even_when_it_could_be():
    payload = decode(Stored("123", "portable_json", Slot.OUTPUT, 2_000_000, whole=False))
    assert not payload.readable
    assert "preview" in payload.reason
    assert not is_null(payload)


@pytest.mark.quick
def test_the_beginning_of_an_untagged_input_tells_its_language():
    inputs = [line for line in LINES if line["slot"] == "inputs" and not line["serialization"]]
    found = {(line["sdk"], language_of(None, line["raw"][:40])) for line in inputs}
    assert found == {("python", "Python"), ("typescript", "TypeScript"), ("go", "Go"), ("java", "Java")}
    assert {language_of(None, text[:16]) for text in written_by("gob").values()} == {"Go"}
    assert language_of("portable_json", "gASV") is language_of(None, "[1]") is language_of(None) is None


@pytest.mark.quick
@pytest.mark.parametrize("store", [pickled, from_json])
def test_an_external_object_shows_as_a_reference(store):
    reference = dict.fromkeys(ExternalObjectRef.__annotations__, "x") | {"key": "blobs/1"}
    assert data(store({"report": reference}))["report"] == {
        "$type": "reference to an external object",
        **reference,
    }


@pytest.mark.quick
@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        (read("1798219440.747"), 1798219440747),
        (read("1798219440747"), 1798219440747),
        (pickled(1798219440.747), 1798219440747),
        (read("MTc5ODIxOTQ0MDc0Nw==", "DBOS_JSON"), 1798219440747),
        (read('["java.lang.Long",1798219440747]', None), 1798219440747),
        (read('{"json":1798219440747,"__dbos_serializer":"superjson"}', None), 1798219440747),
        (noted("go", "gob time.Time"), 1773574013589),
        *((read(text), None) for text in ("null", "true", "NaN", "1e400", "-1", '"soon"', "[1]", "{")),
    ],
)
def test_wake_times_are_read_from_each_sdks_sleep_output(payload, expected):
    assert wake_time_ms(payload.stored) == expected


@pytest.mark.quick
def test_only_null_and_undefined_count_as_no_value():
    assert all(map(is_null, [pickled(None), noted("typescript", "superjson undefined"), noted("go", "nil")]))
    assert not any(is_null(read(text)) for text in ("0", '""', "[]", "false", "damaged"))


def chain(payload):
    return [f"{error.type}: {error.message}" for error in error_chain(payload)]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("payload", "root"),
    [
        (noted("python", "DBOS error on a step"), "ConnectionError: inventory service unreachable"),
        (noted("typescript", "each attempt"), "Error: upstream returned 502"),
        (noted("go", "portable DBOS error"), "Error: warehouse API returned 503"),
        (
            read("Step s has exceeded its maximum of 1 retries: a\nb\nc\nd", "DBOS_JSON", Slot.ERROR),
            "Error: c\nd",
        ),
        (
            from_json(
                {
                    "name": "Error",
                    "message": "Step s has exceeded its maximum of 2 retries. "
                    "Previous errors: Error 1: first. Error 2: second",
                },
                Slot.ERROR,
            ),
            "Error: second",
        ),
    ],
)
def test_the_root_error_of_a_retry_wrapper_is_its_last_attempt(payload, root):
    summary = root_error(payload)
    assert f"{summary.type}: {summary.message}" == root
    wrapper, inner = chain(payload)
    assert "has exceeded its maximum" in wrapper
    assert inner == root


@pytest.mark.quick
def test_the_chain_follows_causes_groups_and_go_wrapping():
    assert chain(noted("java", "with a cause")) == [
        "PaymentDeclinedException: card expired for inv-3002",
        "IOException: issuer unreachable",
    ]
    group = pickled(ExceptionGroup("both", [KeyError("a"), OSError("b")]), Slot.ERROR)
    assert chain(group) == ["ExceptionGroup: both (2 sub-exceptions)", "KeyError: 'a'", "OSError: b"]
    step = read("card declined: insufficient funds", "DBOS_JSON", Slot.ERROR)
    assert root_error(step) in error_chain(noted("go", "plain text despite the tag"))


@pytest.mark.quick
def test_an_unreadable_error_still_has_a_summary():
    assert chain(read("c$`zp", "zlib", Slot.ERROR)) == ["unreadable zlib: c$`zp"]


@pytest.mark.quick
@pytest.mark.parametrize(("thrown", "shown"), [(None, "null"), (42, "42"), ("no", "no"), ({"a": 1}, "a=1")])
def test_any_thrown_value_becomes_an_error(thrown, shown):
    assert line(from_json(thrown, Slot.ERROR)) == f"Error: {shown}"


@pytest.mark.quick
def test_contains_looks_at_what_was_decoded():
    payload = pickled({"args": (shop.Slotted("Straße-7", 1250),), "kwargs": {"rush": True}}, Slot.INPUT)
    for needle in ("slotted", "SKU", "strasse-7", "s*e-7", "125", "rush", "true", "*", ""):
        assert contains(payload, needle), needle
    for needle in ("kwargs", "gASV", "7*stra", "sku*qty"):
        assert not contains(payload, needle), needle


@pytest.mark.quick
def test_contains_reads_errors_but_not_stacks_and_raw_text_only_when_unreadable():
    error = noted("typescript", "custom error with a stack")
    assert [contains(error, text) for text in ("carterror: cart*empty", "E_EMPTY", "main.js")] == [
        True,
        True,
        False,
    ]
    assert contains(read("v1:Opaque", "mine"), "1:op")


@pytest.mark.quick
def test_wildcards_do_not_backtrack():
    assert not contains(from_json("a" * 100_000), "a*" * 40 + "b")


def test_formats_and_highlighting_are_not_imported_at_start_up():
    late = (
        "pygments",
        "rich.text",
        "textual",
        "pickletools",
        "dbos_tui.payloads.gob",
        "dbos_tui.payloads.python",
    )
    code = f"import sys, dbos_tui.present.payloads.rendering; print([m for m in {late} if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
