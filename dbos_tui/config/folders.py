"""Where our own files live. Nothing is created until something is written."""

from pathlib import Path

import platformdirs

_NAME = "dbos-tui"


def config_folder() -> Path:
    return platformdirs.user_config_path(_NAME, appauthor=False)


def state_folder() -> Path:
    return platformdirs.user_state_path(_NAME, appauthor=False)
