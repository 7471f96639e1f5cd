"""Keeping an agent's CLI on the worker's own Node or Python, whichever one the repository puts first on PATH."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import trio

from brevi_worker.sandbox.commands import Sandbox

_ENV_LINE = re.compile(rb"#! ?/usr/bin/env +(?:-S +)?(\w[\w.-]*(?: +\S+)*)\s*")


def interpreter_of(program: Path) -> list[str]:
    """The command that a script's first line looks up on PATH, with its options. Empty for any other program."""
    try:
        with program.open("rb") as file:
            found = _ENV_LINE.fullmatch(file.readline(256))
    except OSError:
        return []
    return found[1].decode(errors="replace").split() if found else []


class PinnedSandbox(Sandbox):
    """A sandbox that starts certain scripts with a given interpreter. What they start in turn sees the usual PATH."""

    def __init__(
        self, control: trio.socket.SocketType, env: Mapping[str, str], interpreters: Mapping[str, Sequence[str]]
    ) -> None:
        """`interpreters` maps a script's path to the words that go before it."""
        super().__init__(control, env)
        self._interpreters = interpreters

    async def _start(
        self, command: int, argv: Sequence[str], env: Mapping[str, str], stdio: Sequence[int]
    ) -> trio.MemoryReceiveChannel[int]:
        return await super()._start(command, [*self._interpreters.get(argv[0], ()), *argv], env, stdio)
