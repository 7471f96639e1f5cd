"""Adapters for the coding agents.

`execution.run_agent` runs one execution, `terminal.run_terminal` opens the same agent for a person, `task.py`
has the shapes, and `installed.available_commands` says which agents this machine has.
"""

from brevi_worker.agents.installed import available_commands

__all__ = ["available_commands"]
