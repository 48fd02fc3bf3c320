"""Real DBOS applications for --demo."""

from dbos_tui.demo.launcher import running_demo

__all__ = ["running_demo"]
