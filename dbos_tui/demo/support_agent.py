"""The shop's support agent. Its model reads from a script, and answers as OpenAI's Responses API would."""

import json
from typing import Any

from dbos import DBOS

from dbos_tui.demo import shop
from dbos_tui.demo.staging import Service

Item = dict[str, Any]

model = Service(0.15)


def _message(text: str) -> Item:
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


def _call(tool: str, order_id: str) -> Item:
    return {
        "type": "function_call",
        "call_id": tool,
        "name": tool,
        "arguments": json.dumps({"order_id": order_id}),
    }


@DBOS.step()
def ask_model(history: list[Item], order_id: str) -> Item:
    model.call(order_id)
    results = [item["output"] for item in history if "output" in item]
    script = [
        [
            _message("I am sorry about that. Let me look it up."),
            _call("find_order", order_id),
            _call("track_parcel", order_id),
        ],
        [
            _message(
                "The carrier does not answer, but the order was paid and shipped, so it qualifies for"
                " a refund. I will ask a colleague to approve it."
            ),
            _call("refund_card", order_id),
        ],
        [_message("I could not get it approved." if "declined" in results else "Your refund is on its way.")],
    ]
    output = script[sum(item.get("role") == "assistant" for item in history)]
    usage = {
        "input_tokens": 700 + len(json.dumps(history)) // 4,
        "output_tokens": len(json.dumps(output)) // 8,
    }
    return {"model": "scripted", "output": output, "usage": usage}


@DBOS.step()
def find_order(order_id: str) -> Item:
    shop.warehouse.call(order_id)
    return {"item": "TEAPOT", "paid": "34.00 EUR", "shipped": True}


@DBOS.step()
def track_parcel(order_id: str) -> str:
    shop.warehouse.call(order_id)
    raise ConnectionError("502 from the carrier")


def refund_if_approved(order_id: str) -> str:
    return shop.refund_card(order_id) if DBOS.recv("approval", 7 * shop.DAY_SECONDS) else "declined"


TOOLS = {"find_order": find_order, "track_parcel": track_parcel, "refund_card": refund_if_approved}


@DBOS.workflow()
def support_agent(history: list[Item], order_id: str) -> str:
    while True:
        output = ask_model(history, order_id)["output"]
        history = [*history, *output]
        calls = [item for item in output if item["type"] == "function_call"]
        if not calls:
            return str(output[0]["content"][0]["text"])
        for call in calls:
            try:
                result = TOOLS[call["name"]](**json.loads(call["arguments"]))
            except ConnectionError as error:
                result = str(error)
            history.append({"type": "function_call_output", "call_id": call["call_id"], "output": result})
