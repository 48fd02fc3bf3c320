"""Stores made-up secrets wherever an application might, then ends. Run it with a database's URL.

Each secret is PLANTED and the name of its place. Nothing marks those whose place begins with "bare".
"""

import json
import sys
from contextlib import suppress

from dbos import DBOS, DurableObject, SetWorkflowAttributes, SetWorkflowID
from pydantic import BaseModel, SecretStr

DBOS(
    config={
        "name": "shop",
        "system_database_url": sys.argv[1],
        "application_version": "v1",
        "log_level": "CRITICAL",
    }
)


def secret(place, prefix=""):
    return f"{prefix}PLANTED{place}_" + "x" * 30 * bool(prefix)


class Settings(BaseModel):
    payments: SecretStr


class Refusal(Exception):
    def __init__(self, message, body=None):
        super().__init__(message)
        self.body = body


@DBOS.step()
def get_access_token():
    return secret("step")


@DBOS.step()
def load_config():
    return {
        "openai_key": secret("vendor"),
        "hook": secret("webhook", "https://hooks.slack.com/services/T0/B0/"),
        "others": [secret("form", prefix) for prefix in ("github_pat_", "AIza", "whsec_", "glpat-")],
        "by_bytes": {b"password": secret("byteskey")},
        "raw": f"password={secret('bytes')}".encode(),
        "headers": [("X-Api-Key", secret("pair")), (b"authorization", secret("bytespair").encode())],
        "argv": ["mysql", "--password", secret("flag")],
        "link": f"https://files.example/f?sv=2024&sig={secret('signature')}",
        "storage": f"AccountName=a;AccountKey={secret('account')}",
        "fields": [{"name": "Authorization", "value": secret("record")}],
        "body": json.dumps([{"Name": "api-key", "Value": secret("json")}]),
        "owners": {secret("key", "ghp_"): "ann"},
        "greeting": secret("bareoutput"),
    }


@DBOS.step()
def call_vendor():
    raise Refusal(
        f"403 for https://maps.example/api?key={secret('query')} via postgresql://app:{secret('url')}@db/x"
        f" with Authorization: Token {secret('header')}",
        secret("bareerrorfield"),
    )


@DBOS.workflow()
def login(user, word, settings):
    if user == "bob":
        return secret("bareresult")
    get_access_token()
    load_config()
    DBOS.write_stream("access_token", secret("stream"))
    DBOS.set_event("session_id", secret("event"))
    DBOS.set_event("status", secret("bareevent"))
    return call_vendor()


@DBOS.step()
def quote(is_stale):
    return {"token": secret("quote"), "source": secret("barequote")} if is_stale else {"source": "live"}


@DBOS.workflow()
def price(number):
    if quote(number % 2)["source"] != "live":
        raise Refusal("stale")


@DBOS.workflow()
def tick(when, context):
    pass


@DBOS.durable_object("Vault")
class Vault(DurableObject):
    @DBOS.workflow()
    def fill(self):
        self.state.set("api_key", secret("state"))
        self.state.set("settings", {"password": secret("statefield")})


DBOS.launch()
Vault.ref("ann").fill()
DBOS.register_queue("payments")
DBOS.create_schedule(
    schedule_name="nightly", workflow_fn=tick, schedule="0 3 * * *", context=secret("barecontext")
)
for number in range(12):
    attributes = {"note": secret("bareattribute"), "token": secret("attribute")}
    with suppress(Refusal), SetWorkflowID(f"login-{number}"), SetWorkflowAttributes(attributes):
        login("ann", secret("bareargument"), Settings(payments=secret("model")))
    with SetWorkflowID(f"fine-{number}"):
        login("bob", "", None)
for number in range(20):
    with suppress(Refusal):
        price(number)
DBOS.send("login-1", secret("baremessage"), "notes")
DBOS.send("login-1", secret("topic"), "otp")
DBOS.destroy()
