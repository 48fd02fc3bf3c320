"""The system's programs that tests start."""

import os
import shutil


def find_program(name):
    """Its path, or None. Servers such as sshd and pgbouncer are often outside an ordinary user's PATH."""
    folders = [*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin", "/opt/homebrew/sbin"]
    return shutil.which(name, path=os.pathsep.join(folders))
