"""Real DBOS applications for --demo."""

from dbos_tui.demo.launcher import find_demo, running_demo

__all__ = ["find_demo", "running_demo"]
