"""Running a coding agent in a sandbox.

`execution.run_agent` runs one execution to its end, and `terminal.run_terminal` opens the same agent for a person;
`task.py` has what goes in and what comes out. The other modules are their parts: the launch, the steering, the
deadlines, the spending and the wording of failures. What differs between agents is not here but in the adapters of
`brevi.rules.agents`. This package may use the sandbox, the model proxy, a run's controls and its log. It knows nothing
of phases, proofs or the link to the host.
"""

from brevi_worker.agents.launching import available_commands

__all__ = ["available_commands"]
