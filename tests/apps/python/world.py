"""The world outside the application: services that can be down, and a record of what was done to them."""

import json
import time
import uuid

folder = None


class GatewayDown(Exception):
    pass


def _switch(name):
    path = folder / "switches.json"
    return json.loads(path.read_text())[name] if path.exists() else []


def _note(kind, step, key):
    with (folder / "effects.jsonl").open("a") as file:
        file.write(json.dumps([kind, step, key]) + "\n")


def perform(step, key):
    _note("attempt", step, key)
    if step == "lookup":
        raise LookupError(f"no coupon for {key}")
    if any(name == step and only in (None, key) for name, only in _switch("outages")):
        raise GatewayDown(f"503 from {step} service for {key} (request {uuid.uuid4()})")
    while step == "block" and not {None, key} & set(_switch("released")):
        time.sleep(0.05)
    _note("effect", step, key)
    return {"step": step, "key": key}
