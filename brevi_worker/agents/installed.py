"""Which agents this machine can run."""

import shutil


def available_commands(configured: str) -> list[str]:
    """Always `exec`; and `claude`, `codex`, `grok` and the configured command, where they are found on PATH."""
    candidates = dict.fromkeys(["claude", "codex", "grok", configured])
    return ["exec", *(command for command in candidates if command != "exec" and shutil.which(command))]
