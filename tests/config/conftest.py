import os

import pytest

from dbos_tui.config.folders import config_folder


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PG", "XDG_", "DBOS_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write_config():
    def write(content):
        config_folder().mkdir(parents=True, exist_ok=True)
        (config_folder() / "config.toml").write_bytes(
            content.encode() if isinstance(content, str) else content
        )

    return write
