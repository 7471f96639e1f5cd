"""How advice names a run."""


def name_in_advice(run_id: str, source: str, identifier: str) -> str:
    """The name to put in a command. A task's identifier is its own, but two repositories may each have a GH-14."""
    return identifier if source == "task" else run_id
