import random
import re
from pathlib import Path

import pytest

from dbos_tui.config.file import Config, Profile, load_config
from dbos_tui.config.files import MAX_FILE_BYTES
from dbos_tui.config.folders import config_folder
from dbos_tui.model.errors import UsageError

pytestmark = pytest.mark.quick

MANUAL = (Path(__file__).parents[2] / "docs/configuration.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1]
PROD = '[profiles.prod]\nurl = "postgres://ops:hunter2@db/shop"\n'


def test_no_file_means_defaults():
    assert load_config() == Config(config_folder() / "config.toml")
    assert not config_folder().exists()


@pytest.mark.parametrize(
    "text", [EXAMPLE, "\ufeff" + EXAMPLE.replace("\n", "\r\n")], ids=["clean", "notepad"]
)
def test_the_example_in_the_manual_loads(write_config, text):
    write_config(text)
    config = load_config()
    url = "postgresql://oncall:${PROD_PASSWORD}@db.internal/shop_dbos_sys?sslmode=require"
    assert config.profiles["prod"] == Profile("prod", url, "dbos", ("shop",), True, "red")
    assert config.filters == {"broken": "is:failed since:24h"}
    assert (config.default_profile, config.theme, config.refresh_seconds) == ("local", "nord", 5)


def test_one_application_needs_no_list_and_the_url_stays_out_of_repr(write_config):
    write_config(PROD + 'apps = "shop"\ncolor = "#FF8800"')
    profile = load_config().profiles["prod"]
    assert (profile.apps, profile.color) == (("shop",), "#ff8800")
    assert "hunter2" not in repr(profile)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (PROD + "readonly = true", r"profiles.prod.readonly; did you mean read_only\?"),
        (PROD + 'read_only = "false"', "profiles.prod.read_only must be true or false"),
        (PROD + 'color = "purpel"', "profiles.prod.color .* purple"),
        (PROD + "apps = [1]", "profiles.prod.apps must be text"),
        (PROD + 'theme = "nord"', "above the first heading"),
        (PROD.replace("profiles", "profile"), "did you mean profiles"),
        (PROD.replace('shop"', "shop"), "line 2"),
        ('default_profile = "prd"\n' + PROD, "did you mean prod"),
        ("read_only = true\n" + PROD, "belongs under a heading"),
        ("[profiles.prod]", "profiles.prod.url is missing"),
        ('[profiles]\nprod = "postgres://ops:hunter2@db"', r"\[profiles.prod\]"),
        ("[[profiles]]", "must be a table"),
        ("refresh_seconds = nan", "refresh_seconds must be a number"),
        ("refresh_seconds = true", "refresh_seconds must be a number"),
        ("[filters]\nbroken = 1", "filters.broken"),
        ('[filters]\nbroken = "is:faild"', "filters.broken: filter, column 4: .*is:failed"),
        ('[filters]\nbad = "is:failed"\nworse = "@bad since:1h"', "filters.worse uses a saved filter"),
        ('\ntheme =\xa0"nord"', "line 2.*retype the no-break space"),
        ("theme = “nord”", "retype the left double quotation mark"),
        (b"\n# caf\xe9", "line 2 is not UTF-8"),
        pytest.param("a = " + "[" * 5000, "nested", id="deep"),
        pytest.param("#" * (MAX_FILE_BYTES + 1), "256 KB", id="large"),
    ],
)
def test_a_mistake_is_named(write_config, content, cause):
    write_config(content)
    with pytest.raises(UsageError, match=f"config.toml.*{cause}") as caught:
        load_config()
    assert "hunter2" not in str(caught.value)


def test_a_damaged_file_loads_or_is_refused_in_one_line(write_config):
    rng = random.Random(1)
    refusals = []
    for _ in range(200):
        place = rng.randrange(len(EXAMPLE))
        write_config(EXAMPLE[:place] + rng.choice('"[]=.\n#{1') + EXAMPLE[place + rng.randint(0, 9) :])
        try:
            load_config()
        except UsageError as error:
            refusals.append(str(error))
    assert len(refusals) > 100
    assert not any("\n" in refusal for refusal in refusals)
