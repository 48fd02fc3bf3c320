"""What needs POSIX is refused clearly on a system without it."""

import os

import pytest

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("option", "config", "feature"),
    [("--demo", "", "the demo"), ("--db=shop.sqlite", '[decoders]\nours = ["cat"]', "[decoders]")],
)
def test_it_is_refused_without_process_groups(cli, write_config, monkeypatch, option, config, feature):
    write_config(config)
    monkeypatch.delattr(os, "killpg")
    result = cli(option, "queue", "list")
    assert (result.status, f"{feature} cannot run on Windows" in result.err) == (2, True)
