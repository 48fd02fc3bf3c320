"""An application whose waiting workflows learn the IDs of finished ones in several ways.

It takes a database URL and `sealed` or `plain`, prints `staged`, and runs until it is killed.
"""

import base64
import pickle
import sys
import threading
import time

from dbos import DBOS, Debouncer, Serializer, SetWorkflowID


class Sealed(Serializer):
    def serialize(self, data):
        return "x" + base64.b85encode(pickle.dumps(data)).decode()

    def deserialize(self, text):
        return pickle.loads(base64.b85decode(text[1:]))

    def name(self):
        return "sealed"


@DBOS.workflow()
def job():
    return 42


@DBOS.workflow()
def save(value):
    return value


@DBOS.step()
def find():
    return {"padding": "x" * 50_000, "jobs": ["by-step"]}


@DBOS.workflow()
def collect(source, given=()):
    ids = list(given)
    if source == "step":
        ids = find()["jobs"]
    elif source == "listing":
        ids = [each.workflow_id for each in DBOS.list_workflows(workflow_id_prefix="by-listing")]
    DBOS.recv("go", 3600)
    if source == "message":
        ids = [DBOS.recv("job", 3600)]
    return [DBOS.retrieve_workflow(each).get_result() for each in ids]


def main(url, form):
    config = {"name": "shop", "system_database_url": url, "log_level": "CRITICAL"}
    DBOS(config=config | ({"serializer": Sealed()} if form == "sealed" else {}))
    DBOS.launch()
    sources = ["listing"] if form == "sealed" else ["step", "listing", "input", "message"]
    for workflow_id in ("unwanted", *(f"by-{each}" for each in sources)):
        with SetWorkflowID(workflow_id):
            job()
    for source in sources:
        with SetWorkflowID(f"collect-{source}"):
            DBOS.start_workflow(collect, source, ["by-input"] if source == "input" else [])
        while not any(
            s["function_name"] == "DBOS.sleep" for s in DBOS.list_workflow_steps(f"collect-{source}")
        ):
            time.sleep(0.02)
    if "message" in sources:
        DBOS.send("collect-message", "by-message", "job")
    debouncer = Debouncer.create(save)
    debouncer.debounce("key", 3600, 1)
    print("staged", flush=True)
    sys.stdin.readline()
    print(debouncer.debounce("key", 0.01, 2).get_result(), flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
