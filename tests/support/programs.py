"""The system's programs that tests start."""

import os
import shutil


def find_program(name):
    """Return a program's path, or None. Also looks in the sbin folders, which are often not on a user's
    PATH.
    """
    folders = [*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin", "/opt/homebrew/sbin"]
    return shutil.which(name, path=os.pathsep.join(folders))
