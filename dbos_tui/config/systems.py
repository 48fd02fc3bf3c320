"""Refuses the features that need POSIX on a system without it."""

import os

from dbos_tui.model.errors import UsageError


def require_posix(feature: str) -> None:
    """Raise UsageError unless this system has process groups, and the signals and pipes that go with them."""
    if not hasattr(os, "killpg"):
        raise UsageError(f"{feature} cannot run on Windows; use WSL")
