"""Runs the quick tests, and starts the TUI, on the lowest declared libraries and on the newest Python."""

import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parent.parent
FOLDER = ROOT / ".cache" / "versions"
NEWEST_PYTHON = "3.15"  # uv finds it on the PATH, or else downloads it
UV = [sys.executable, "-m", "uv", "--quiet"]
TESTS = ["-m", "quick or starts_tui", "--ignore", "tests/scripts"]
# Of the dev extra, what the tests do not import.
ONLY_FOR_LINT = ("import-linter", "msgpack-types", "mypy", "ruff", "types-", "uv")


def requirements():
    """Return the program's requirements, and the pinned ones of the tests."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    tools = [each for each in extras["dev"] if not each.startswith((*ONLY_FOR_LINT, "mcp"))]
    return [*project["dependencies"], *extras["mcp"]], tools


def check(name, python, packages):
    """Install the packages in a new environment, run the tests there, and return whether they pass."""
    venv = FOLDER / name
    commands = [
        [*UV, "venv", "--clear", "--python", python, venv],
        [*UV, "pip", "install", "--python", venv, "--editable", ROOT, *packages],
        [venv / "bin" / "python", "-m", "pytest", "-q", "-p", "no:cacheprovider", *TESTS],
    ]
    for command in commands:
        done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if done.returncode:
            print(f"{name}: failed\n{done.stdout}", flush=True)
            return False
    print(f"{name}: {done.stdout.splitlines()[-1]}", flush=True)
    return True


def main():
    ours, tools = requirements()
    # An exact pin also fails if a declared version does not exist, or if another library needs a later one.
    lowest = [each.replace(">=", "==") for each in ours]
    # The pinned numpy is the last for the oldest Python, and has no wheel for the newest.
    newest = ["numpy" if each.startswith("numpy") else each for each in tools]
    with ThreadPoolExecutor() as pool:
        results = [
            pool.submit(check, "lowest", sys.executable, [*lowest, *tools]),
            pool.submit(check, "newest", NEWEST_PYTHON, [*ours, *newest]),
        ]
    return 0 if all(each.result() for each in results) else 1


if __name__ == "__main__":
    sys.exit(main())
