import os
import random
import re
import stat
from pathlib import Path

import pytest

from dbos_tui.config.output import file_name_for, write_atomically
from dbos_tui.model.errors import NotFound, Refused

pytestmark = pytest.mark.quick


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def test_a_file_is_private_and_replaced_only_on_request(folder):
    path = folder / "a.json"
    write_atomically(path, [b"one", b"two"], overwrite=False)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with pytest.raises(Refused, match="already exists"):
        write_atomically(path, [b"three"], overwrite=False)
    assert path.read_bytes() == b"onetwo"
    write_atomically(path, [b"three"], overwrite=True)
    assert path.read_bytes() == b"three"


def test_a_failure_midway_keeps_the_old_file_and_leaves_no_draft(folder):
    def chunks():
        yield b"new"
        raise NotFound("gone")

    (folder / "a").write_text("old")
    with pytest.raises(NotFound):
        write_atomically(folder / "a", chunks(), overwrite=True)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"a": "old"}


def test_a_file_that_appears_meanwhile_is_kept(folder):
    def chunks():
        (folder / "a").write_text("theirs")
        yield b"ours"

    with pytest.raises(Refused, match="already exists"):
        write_atomically(folder / "a", chunks(), overwrite=False)
    assert (folder / "a").read_text() == "theirs"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        (".", "is a folder"),
        ("no/a", "does not exist"),
        ("pipe", "ordinary"),
        ("x" * 300, "long"),
        ("\0", "NUL"),
    ],
)
def test_a_bad_path_is_named(folder, name, cause):
    os.mkfifo(folder / "pipe")
    with pytest.raises(Refused, match=cause):
        write_atomically(folder / name, [b""], overwrite=True)


def test_any_id_makes_a_plain_and_distinct_file_name():
    assert file_name_for("order-1.2", ".json") == "order-1.2.json"
    chance = random.Random(1)
    texts = {"".join(chance.choices("a./\\-_ \0\n~é\ud800", k=chance.randrange(5))) for _ in range(2000)}
    texts |= {"x" * 999, "x" * 998}
    names = {file_name_for(text, ".json") for text in texts}
    assert len(names) == len(texts)
    assert all(re.fullmatch(r"\w[\w.-]{0,120}", name) and Path(name).name == name for name in names)
