"""What `make test` says and asks before it installs anything. The package manager here is a script."""

import io

import pytest

from scripts import install_tools
from tests.support.command import Keyboard


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Return `program(name, script)`, which writes a shell script. No other program can be found."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(
        install_tools, "find_program", lambda name: (tmp_path / name).exists() and tmp_path / name
    )

    def write(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return write


@pytest.mark.parametrize("stdin", [Keyboard("y\n"), io.StringIO()], ids=["agreed", "no terminal"])
def test_packages_are_named_before_they_are_installed(program, monkeypatch, capfd, stdin):
    program("brew", 'echo "ran $*"')
    monkeypatch.setattr("sys.stdin", stdin)
    install_tools.install(["go", "javac", "mvn"])
    said, _, ran = capfd.readouterr().out.partition("ran ")
    assert "brew install go openjdk maven" in said
    assert ("[y/N]" in said) == stdin.isatty()
    assert ran == "install go openjdk maven\n"


@pytest.mark.quick
@pytest.mark.parametrize("typed", ["n\n", "\n", ""])
def test_nothing_is_installed_without_a_yes(program, monkeypatch, capfd, typed):
    program("brew", "echo ran")
    monkeypatch.setattr("sys.stdin", Keyboard(typed))
    with pytest.raises(SystemExit, match="Nothing was installed"):
        install_tools.install(["go"])
    assert "ran" not in capfd.readouterr().out


def test_an_old_jdk_is_named(program):
    program("javac", "echo javac 11.0.2")
    install_tools.check_version("javac", 11, "")
    with pytest.raises(SystemExit, match=r"need javac 17 or newer, and this is 11\.0\.2\. Advice"):
        install_tools.check_version("javac", 17, "Advice")
