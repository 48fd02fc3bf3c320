"""A profile's password: from a variable, or from a command."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbos_tui.config.connection import choose_connection
from dbos_tui.config.file import load_config
from dbos_tui.config.profile_urls import with_variables
from dbos_tui.db.urls import parse_target
from dbos_tui.model.errors import UsageError

pytestmark = pytest.mark.quick

TEMPLATES = [
    "postgresql://ops:${PW}@${PLACE}/shop",
    "postgresql+psycopg://${WHO}:${PW}@${PLACE}/shop?sslmode=require",
    "jdbc:postgresql://${PLACE}/shop?password=${PW}&user=ops",
    "password=${PW} host=db.internal port=6432 user=ops dbname=shop",
    "host=db.internal port=6432 password = '${PW}' user=${WHO} dbname=shop",
]
COMMAND = '[profiles.prod]\npassword_command = ["pass", "show"]\nurl = '


@pytest.mark.parametrize("template", TEMPLATES)
@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"a @/?&=:#+'\"\\\né", "%2F", "%ff", "${PW}", "host="])).map("".join))
def test_a_variable_in_the_password_is_taken_as_it_is(template, password):
    values = {"PW": password, "PLACE": "db.internal:6432", "WHO": "ops"}
    target = parse_target(with_variables(template, values.__getitem__))
    assert (target.options.get("password", ""), target.label) == (password, "db.internal:6432/shop")
    assert target.options["user"] == "ops"


def test_a_variable_that_holds_the_whole_url_is_still_a_url():
    url = with_variables("${URL}", lambda _: "postgresql://ops:a%2Fb@db.internal/shop")
    assert parse_target(url).options["password"] == "a/b"


def test_an_awkward_password_does_not_lift_a_read_only_profile(write_config, monkeypatch):
    write_config('[profiles.prod]\nurl = "postgresql://ops:${PW}@db.internal/shop"\nread_only = true')
    monkeypatch.setenv("PW", "12/%ff?user=x")
    assert choose_connection(load_config(), db="postgresql://admin@db.internal/shop").read_only_reason


def test_a_password_command_serves_only_its_own_address(write_config):
    write_config(COMMAND + '"postgresql://ops@db.internal/shop"')

    def command(**choices):
        return choose_connection(load_config(), **choices).target.password_command

    assert command().words == ("pass", "show")
    assert command(db="postgresql://ops@db.internal/shop") == command()
    assert command(db="postgresql://ops@other.internal/shop", profile="prod") is None
    assert command(db="postgresql://ops:typed@db.internal/shop") is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (COMMAND + '"postgresql://ops:hunter2@db.internal/shop"', "keep one"),
        (COMMAND + '"shop.sqlite"', "is for Postgres"),
        ('[profiles.prod]\nurl = "postgresql://"\npassword_command = "echo hunter2"', "must list a program"),
        ('[profiles.prod]\nurl = "postgresql://"\npassword_command = []', "must list a program"),
    ],
)
def test_a_mistake_with_password_command_is_named(write_config, content, cause):
    write_config(content)
    with pytest.raises(UsageError, match=cause) as raised:
        choose_connection(load_config())
    assert "hunter2" not in str(raised.value)
