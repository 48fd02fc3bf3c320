"""Installs the system programs that the tests need, or prints the command that installs them."""

import os
import re
import shlex
import subprocess
import sys

from tests.support.postgres import find_binaries
from tests.support.programs import find_program

OLDEST_NODE = 20
OLDEST_JDK = 17
MANAGERS = ("apt-get", "dnf", "brew")
# Each program's packages, in the order of MANAGERS.
PACKAGES = {
    "postgres": ("postgresql", "postgresql-server postgresql-contrib", "postgresql@17"),
    "node": ("nodejs", "nodejs", "node"),
    "npm": ("npm", "npm", "node"),
    "go": ("golang-go", "golang", "go"),
    "javac": ("default-jdk-headless", "java-devel", "openjdk"),
    "mvn": ("maven", "maven", "maven"),
    "pgbouncer": ("pgbouncer", "pgbouncer", "pgbouncer"),
    "prometheus": ("prometheus", "golang-github-prometheus", "prometheus"),
    "promtool": ("prometheus", "golang-github-prometheus", "prometheus"),
    "tmux": ("tmux", "tmux", "tmux"),
    "sshd": ("openssh-server", "openssh-server", "openssh"),
    "ssh": ("openssh-client", "openssh-clients", "openssh"),
    "openssl": ("openssl", "openssl", "openssl"),
    "ps": ("procps", "procps-ng", "procps"),
    "git": ("git", "git", "git"),
}


def missing_programs():
    return [name for name in PACKAGES if not (find_binaries() if name == "postgres" else find_program(name))]


def install_line(manager, programs, as_root):
    packages = dict.fromkeys(p for name in programs for p in PACKAGES[name][MANAGERS.index(manager)].split())
    if manager == "brew":
        return shlex.join(["brew", "install", *packages])
    sudo = "" if as_root else "sudo "
    if manager == "dnf":
        return sudo + shlex.join(["dnf", "install", "-y", *packages])
    # What Prometheus recommends is a service that listens on every address.
    line = shlex.join(["apt-get", "install", "-y", "--no-install-recommends", *packages])
    return f"{sudo}apt-get update && {sudo}{line}"


def agrees():
    print("Run it? [y/N] ", end="", flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def install(programs):
    needed = f"The tests need {', '.join(programs)}."
    manager = next(filter(find_program, MANAGERS), None)
    if not manager:
        sys.exit(f"{needed} Install that with this system's package manager, then run make again.")
    line = install_line(manager, programs, as_root=os.geteuid() == 0)
    if line.startswith("sudo") and not (find_program("sudo") and sys.stdin.isatty()):
        sys.exit(f"{needed} Run: {line}")
    print(f"{needed} This installs the system's packages:\n  {line}", flush=True)
    if sys.stdin.isatty() and not agrees():
        sys.exit("Nothing was installed. Install them your own way, then run make again.")
    if subprocess.run(line, shell=True, env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"}).returncode:
        sys.exit(f"That failed. Run: {line}")


def check_version(program, oldest, advice):
    said = subprocess.run([find_program(program), "--version"], capture_output=True, text=True).stdout
    version = re.search(r"(\d+)[\d.]*", said)
    if not version or int(version[1]) < oldest:
        found = f"this is {version[0]}" if version else "this one gives no version"
        sys.exit(f"The tests need {program} {oldest} or newer, and {found}. {advice}")


if __name__ == "__main__":
    if missing := missing_programs():
        install(missing)
    check_version("node", OLDEST_NODE, f"Put a newer one on the PATH, as with: nvm install {OLDEST_NODE}")
    check_version("javac", OLDEST_JDK, "Put the bin folder of a newer JDK first on the PATH.")
