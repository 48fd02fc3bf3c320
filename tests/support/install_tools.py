"""Install the system's programs that the tests need, or stop with the line that would."""

import os
import shlex
import subprocess
import sys

from tests.support.postgres import find_binaries
from tests.support.programs import find_program

OLDEST_NODE = 20
MANAGERS = ("apt-get", "dnf", "brew")
# Each program's packages, in the order of MANAGERS.
PACKAGES = {
    "postgres": ("postgresql", "postgresql-server postgresql-contrib", "postgresql@17"),
    "node": ("nodejs", "nodejs", "node"),
    "npm": ("npm", "npm", "node"),
    "pgbouncer": ("pgbouncer", "pgbouncer", "pgbouncer"),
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
    refresh = f"{sudo}apt-get update && " if manager == "apt-get" else ""
    return f"{refresh}{sudo}{shlex.join([manager, 'install', '-y', *packages])}"


def install(programs):
    needed = f"The tests need {', '.join(programs)}."
    manager = next(filter(find_program, MANAGERS), None)
    if not manager:
        sys.exit(f"{needed} Install that with this system's package manager, then run make again.")
    line = install_line(manager, programs, as_root=os.geteuid() == 0)
    if line.startswith("sudo") and not (find_program("sudo") and sys.stdin.isatty()):
        sys.exit(f"{needed} Run: {line}")
    print(f"{needed} Running: {line}", flush=True)
    if subprocess.run(line, shell=True, env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"}).returncode:
        sys.exit(f"That failed. Run: {line}")


def check_node():
    version = subprocess.check_output([find_program("node"), "--version"], text=True).strip()
    if int(version.lstrip("v").split(".")[0]) < OLDEST_NODE:
        sys.exit(
            f"The TypeScript SDK needs Node {OLDEST_NODE} or newer, and this is {version}. "
            f"Put a newer one on the PATH, for example with: nvm install {OLDEST_NODE}"
        )


if __name__ == "__main__":
    if missing := missing_programs():
        install(missing)
    check_node()
