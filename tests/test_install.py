"""Installed away from the checkout, the program opens a database with its styles."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import PYTHON
from tests.support.tmux import Tmux

ROOT = Path(__file__).parent.parent
UV = [sys.executable, "-m", "uv", "--quiet"]


def run(*words, cwd=None):
    subprocess.run(list(map(str, words)), cwd=cwd, check=True)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """Return a new git repository with the checkout's current files, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("dbos_tui", "styles"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for words in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Everything"]):
        run("git", *words, cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_opens_a_database_with_its_styles(repository, seeded, tmp_path, source):
    requirement = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(*UV, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, repository)
        [requirement] = tmp_path.glob("*.whl")
    run(*UV, "venv", "--python", sys.executable, tmp_path / "venv")
    run(*UV, "pip", "install", "--python", tmp_path / "venv", requirement)
    command = [tmp_path / "venv" / "bin" / "dbos-tui", "--db", seeded(PYTHON, "postgres").url]
    with Tmux([*command, "--open", "order-3"], size=(120, 40), cwd=tmp_path) as terminal:
        terminal.see("╭─ Steps", "─╯", "GatewayDown")  # the styles frame the panels
        assert terminal.press("q").exits_cleanly()
