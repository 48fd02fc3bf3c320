"""The [problems], [columns] and [links] tables, and a profile's code."""

import pytest

from dbos_tui.config.connection import choose_connection
from dbos_tui.config.file import ProfileCode, load_config
from dbos_tui.model.errors import UsageError
from dbos_tui.model.preferences import Preferences

pytestmark = pytest.mark.quick

BOTH_LEVELS = """
[problems]
ignore = ["name:review"]
[columns]
workflows = ["attr.tenant"]
[links]
logs = "https://logs.example/?q={workflow_id}"
[profiles.prod]
url = "postgresql://db.example/shop"
code = "shop/main.py"
problems.ignore = "name:probe"
columns.workflows = ["arg.order_id"]
links.trace = "https://traces.example/{trace_id}"
"""


def config_of(tmp_path, text):
    (tmp_path / "config.toml").write_text(text)
    return load_config(tmp_path / "config.toml")


def test_a_profile_adds_ignores_and_links_and_replaces_columns(tmp_path):
    config = config_of(tmp_path, BOTH_LEVELS)
    logs = {"logs": "https://logs.example/?q={workflow_id}"}

    prod = choose_connection(config, profile="prod")
    other = choose_connection(config, db="postgresql://other.example/shop")

    assert prod.preferences == Preferences(
        ("name:review", "name:probe"),
        ("arg.order_id",),
        logs | {"trace": "https://traces.example/{trace_id}"},
    )
    assert prod.code == ProfileCode("shop/main.py", None, tmp_path)
    assert (other.preferences, other.code) == (Preferences(("name:review",), ("attr.tenant",), logs), None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('problems.ignore = ["stauts:error"]', "problems.ignore: "),
        ('problems.ignored = ["name:a"]', "did you mean ignore?"),
        ("columns.workflows = [1]", "columns.workflows must be text"),
        ('links.a = "https://x.example/{workflow}"', "did you mean workflow_id?"),
        ('links.a = "https://x.example/{name.__class__}"', "hold no placeholder"),
        ('links.a = \'https://x.example/?q={"expr":"{name}"}\'', "%7B"),
        ('links.a = "https://x.example/{name"', "without its pair"),
        ('links.a = "https://{name}.example/"', "a host that has no placeholder"),
        ('links.a = "javascript:alert({name})"', "must start with http"),
        ('profiles.a = {url = "x.sqlite", python = "python3"}', "needs profiles.a.code"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(UsageError) as raised:
        config_of(tmp_path, text)
    assert message in str(raised.value)
