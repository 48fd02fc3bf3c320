"""Errors that a custom serializer stores inside a JSON envelope."""

import subprocess
import sys

import pytest

from dbos_tui.payloads.errors import as_error

APPLICATION = """
import contextlib, json, sys, traceback
from dbos import DBOS, Serializer

class Enveloping(Serializer):
    def name(self):
        return "enveloping_json"

    def serialize(self, data):
        return json.dumps(data, default=lambda error: {"__error__": {
            "type": f"builtins.{type(error).__name__}",
            "message": str(error),
            "traceback": "".join(traceback.format_exception(error)),
        }})

    def deserialize(self, text):
        return json.loads(text)

DBOS(config={"name": "mail", "system_database_url": sys.argv[1], "serializer": Enveloping()})

@DBOS.step()
def post(cause):
    raise ConnectionError(f"Max retries exceeded with url: /send ({cause})")

@DBOS.workflow()
def send_invoice(cause):
    post(cause)

DBOS.launch()
for cause in ["connection refused"] * 4 + ["certificate verify failed"] * 3:
    with contextlib.suppress(ConnectionError):
        send_invoice(cause)
DBOS.destroy()
"""


def test_two_causes_make_two_groups_whose_filters_keep_them_apart(tmp_path, cli):
    url, script = f"sqlite:///{tmp_path / 'mail.sqlite'}", tmp_path / "mail.py"
    script.write_text(APPLICATION)
    subprocess.run([sys.executable, script, url], check=True, capture_output=True)
    groups = cli("--db", url, "failures", "--json").json
    assert [(each["count"], each["error_type"], each["message"]) for each in groups] == [
        (4, "ConnectionError", "Max retries exceeded with url: /send (connection refused)"),
        (3, "ConnectionError", "Max retries exceeded with url: /send (certificate verify failed)"),
    ]
    assert [cli("--db", url, "workflow", "list", g["filter"], "--count").out for g in groups] == [
        "4\n",
        "3\n",
    ]


@pytest.mark.quick
def test_a_nested_envelope_keeps_its_other_fields():
    inner = {"cls": "Declined", "message": "no funds", "stack_trace": "one\ntwo", "code": 51}
    error = as_error({"e": {"marker": "failure", "envelope": inner}})
    assert (error.type, error.message, error.stack) == ("Declined", "no funds", ("one", "two"))
    assert error.attributes == {"marker": "failure", "code": 51}


@pytest.mark.quick
@pytest.mark.parametrize(
    "record",
    [
        {"message": "outer", "response": {"message": "inner"}},
        {"name": "HttpError", "response": {"message": "inner"}},
        {"left": {"message": "inner"}, "right": {"message": "inner"}},
    ],
)
def test_an_error_that_merely_holds_a_message_is_no_envelope(record):
    assert as_error(record).message != "inner"


@pytest.mark.quick
def test_an_error_without_a_message_keeps_its_long_text():
    assert as_error({"code": 7, "detail": "long " * 40 + "cause"}).message.count("cause") == 1
