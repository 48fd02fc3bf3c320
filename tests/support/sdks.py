"""Releases of the real SDKs, each installed once in its own folder under .cache/."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support import builds
from tests.support.waiting import file_lock

ROOT = Path(__file__).resolve().parents[2]
APPS = ROOT / "tests" / "apps"
CACHE = ROOT / ".cache" / "sdks"

LANGUAGES = ("python", "typescript", "go", "java")
# The first release that has each feature, by language. Go before 1.3 and Java before 1.1 are not told apart.
FIRST_RELEASE = {
    "partitions": ("2.2", "4.3", "1.3", "1.1"),
    "step_timing": ("2.4", "4.4", "1.3", "1.1"),
    "forked_from": ("2.4", "4.4", "1.3", "1.1"),
    "parent": ("2.11", "4.9", "1.3", "1.1"),
    "schedules": ("2.13", "4.9", "1.3", "1.1"),
    "tags": ("2.14", "4.9", "1.3", "1.1"),
    "versions": ("2.14", "4.10", "1.3", "1.1"),
    "time_zones": ("2.15", "4.11", "1.3", "1.1"),
    "delay": ("2.16", "4.12", "1.3", "1.1"),
    "queues": ("2.20", "4.17", "1.3", "1.1"),
    "attributes": ("2.25", "4.21", "1.3", "1.1"),
    "owners": ("2.30", "4.26", "1.3", None),
    "partition_limits": ("2.31", "4.27", "1.4", None),
    "payload_tables": ("3.0", "5.0", "1.4", None),
    "rewind": ("3.1", "5.1", "1.5", None),
    "durable_objects": ("3.8", None, None, None),
    # The oldest of the matrix in which these work. Python 2.0 records only one of several concurrent
    # steps, on SQLite stores a message for a workflow that does not exist, and wraps a send from
    # outside any workflow in a workflow of its own.
    "parallel_steps": ("2.14", "4.25", "1.3", None),
    "refused_sends": ("2.14", "4.25", "1.3", "1.1"),
    "direct_sends": ("2.14", "4.25", "1.3", "1.1"),
}


def _numbers(version):
    return [int(part) for part in version.partition("-")[0].split(".")]


@dataclass(frozen=True)
class Sdk:
    language: str
    version: str

    def __str__(self):
        return f"{self.language}-{self.version}"

    @classmethod
    def named(cls, sdk):
        """Return the Sdk for an Sdk or for a name such as "python-2.31.1"."""
        return cls(*str(sdk).split("-", 1))

    @property
    def is_python(self):
        return self.language == "python"

    @property
    def dialects(self):
        return ("postgres", "sqlite") if self.language in ("python", "go") else ("postgres",)

    @property
    def first_step(self):
        return 1 if self.is_python else 0

    @property
    def folder(self):
        if self.language in ("go", "java"):
            return CACHE / f"{self}-{builds.digest(APPS / self.language)}"
        return CACHE / str(self)

    def has(self, feature):
        first = FIRST_RELEASE[feature][LANGUAGES.index(self.language)]
        return first is not None and _numbers(self.version) >= _numbers(first)

    def command(self):
        """Install this release if necessary, and return the command and environment of its test
        application.
        """
        self.install()
        if self.is_python:
            return [str(self.folder / "bin" / "python"), str(APPS / "python" / "main.py")], dict(os.environ)
        if self.language == "go":
            return [str(self.folder / "shop")], dict(os.environ)
        if self.language == "java":
            return builds.java_command(), dict(os.environ)
        environment = {
            **os.environ,
            "NODE_PATH": str(self.folder / "node_modules"),
            "NODE_COMPILE_CACHE": str(self.folder / "compiled"),
        }
        return ["node", str(APPS / "typescript" / "main.js")], environment

    @property
    def is_installed(self):
        return (self.folder / ".installed").exists()

    def install(self):
        with file_lock(CACHE / f"{self}.lock"):
            if not self.is_installed:
                shutil.rmtree(self.folder, ignore_errors=True)
                self.folder.mkdir()
                for command in self._install_commands():
                    done = subprocess.run(
                        command, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
                    )
                    assert done.returncode == 0, f"Could not install {self}: {done.stdout}{done.stderr}"
                (self.folder / ".installed").touch()

    def _install_commands(self):
        if self.is_python:
            uv = [sys.executable, "-m", "uv"]
            return [
                [*uv, "venv", "--python", sys.executable, self.folder],
                [
                    *uv,
                    "pip",
                    "install",
                    "--compile-bytecode",
                    "--python",
                    self.folder,
                    f"dbos=={self.version}",
                ],
            ]
        if self.language == "go":
            return builds.go_build(self, APPS / "go")
        if self.language == "java":
            return builds.java_build(self, APPS / "java")
        quietly = ["--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts"]
        return [["npm", "install", "--prefix", self.folder, *quietly, f"@dbos-inc/dbos-sdk@{self.version}"]]


PYTHON_RELEASES = tuple(Sdk("python", version) for version in ("2.0.0", "2.14.0", "2.31.1", "3.9.0"))
TYPESCRIPT_RELEASES = tuple(Sdk("typescript", version) for version in ("4.25.14", "5.3.0"))
GO_RELEASES = tuple(Sdk("go", version) for version in ("1.3.0", "1.9.0"))
PYTHON = PYTHON_RELEASES[-1]
TYPESCRIPT = TYPESCRIPT_RELEASES[-1]
GO = GO_RELEASES[-1]
JAVA = Sdk("java", "1.1.0-m6")
MATRIX = tuple((sdk, dialect) for sdk in PYTHON_RELEASES + TYPESCRIPT_RELEASES for dialect in sdk.dialects)
GO_AND_JAVA = ((GO, "postgres"), (GO, "sqlite"), (GO_RELEASES[0], "postgres"), (JAVA, "postgres"))
