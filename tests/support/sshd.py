"""An SSH server on loopback that lets in this user, with a key made for the occasion."""

import os
import shlex
import subprocess
from contextlib import contextmanager

from tests.support.postgres import free_port
from tests.support.programs import find_program
from tests.support.waiting import wait_for


@contextmanager
def sshd(folder):
    """Run an SSH server on loopback, and yield the `ssh` command that logs in to it."""
    host, user, port = folder / "host-key", folder / "user-key", free_port()
    for key in (host, user):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (folder / "known").write_text(f"[127.0.0.1]:{port} {host.with_suffix('.pub').read_text()}")
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # which the system's service would have made
    server = (
        f"ListenAddress=127.0.0.1:{port} HostKey={host} AuthorizedKeysFile={user}.pub"
        " StrictModes=no PidFile=none PasswordAuthentication=no KbdInteractiveAuthentication=no"
    )
    client = f"UserKnownHostsFile={folder / 'known'} IdentityFile={user} IdentitiesOnly=yes BatchMode=yes"
    ssh = ["ssh", "-F", os.devnull, *_options(client), "-p", str(port), "127.0.0.1"]
    program = shlex.join([find_program("sshd"), "-D", "-f", os.devnull, *_options(server)])
    # It stops when its stdin closes, so it goes even if the tests are killed.
    with subprocess.Popen(["sh", "-c", f"{program} & read -r _; kill $!; wait"], stdin=subprocess.PIPE):
        wait_for(lambda: subprocess.run([*ssh, "true"], capture_output=True).returncode == 0, "sshd")
        yield ssh


def _options(text):
    return [f"-o{option}" for option in text.split()]
