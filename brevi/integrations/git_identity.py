"""Who the operator is to git."""

from contextlib import suppress

import trio

from brevi.protocol.worker.dispatch import Author


async def operator_identity() -> Author | None:
    name = await _setting("user.name")
    email = await _setting("user.email")
    return Author(name=name, email=email) if name and email else None


async def operator_signs() -> bool:
    """Whether the operator has git sign every commit."""
    return await _setting("--type=bool", "commit.gpgsign") == "true"


async def _setting(*query: str) -> str:
    with suppress(FileNotFoundError):  # a host that only schedules needs no git
        command = ["git", "config", "--global", "--includes", *query]
        done = await trio.run_process(command, capture_stdout=True, capture_stderr=True, check=False, cwd="/")
        return done.stdout.decode(errors="replace").strip()
    return ""
