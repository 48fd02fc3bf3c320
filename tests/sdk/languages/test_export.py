"""Go gives SQLite a workflow's roles as a blob. An import that garbles them stalls Go's whole queue."""

import json

import pytest

from tests.support import GO, LiveApp
from tests.support.operator import Operator


@pytest.mark.parametrize("printed", [False, True], ids=["as text", "as printed bytes"])
def test_roles_from_a_sqlite_file_reach_postgres(empty, tmp_path, printed):
    source, target, file = empty(GO, "sqlite"), empty(GO, "postgres"), tmp_path / "order.json"
    with LiveApp(GO, source, queues={"payments": {}}) as app:
        app.enqueue("payments", "checkout", "order", id="order", user="ann", delay=86400)
    assert Operator(source).run("workflow export order -o", file).status == 0
    text, roles = file.read_text(), '["customer"]'
    assert json.dumps(roles) in text
    if printed:
        garbled = json.loads(text.replace(json.dumps(roles), json.dumps(str(roles.encode()))))
        file.write_text(json.dumps({**garbled, "sha256": None}))

    Operator(target).does("workflow import --allow in-use", file)
    Operator(target).does("workflow delay order now")
    assert target.workflow("order")["authenticated_roles"] == roles
    with LiveApp(GO, target, queues={"payments": {}}) as app:
        assert app.result("order") == {"order": "order", "shipped": True}
