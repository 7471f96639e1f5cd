"""Looking up hosts' addresses, once for many connections.

Through a proxy, some package managers open a connection for each request, fifty at a time. A resolver drops part of
such a flood of queries, and each that is lost costs five seconds.
"""

import copy
import math
import socket
from functools import lru_cache

import trio

FOUND_SECONDS = 10  # for which an answer is used again
UNKNOWN_SECONDS = 0.5  # long enough for those that waited for the same failure
MAX_NAMES = 256


class Names:
    """The addresses of the hosts that were asked for lately."""

    def __init__(self) -> None:
        self._name = lru_cache(MAX_NAMES)(_Name)

    async def addresses_of(self, host: str) -> list[str]:
        """Raises socket.gaierror if it has none."""
        return await self._name(host).addresses()


class _Name:
    """One host, with the resolver's latest answer for it."""

    def __init__(self, host: str) -> None:
        self._host = host
        self._answer: list[str] | socket.gaierror = []
        self._good_until = -math.inf
        self._asking = trio.Lock()

    async def addresses(self) -> list[str]:
        async with self._asking:
            if trio.current_time() >= self._good_until:
                await self._ask()
            if isinstance(self._answer, socket.gaierror):
                raise copy.copy(self._answer)  # each raise adds to an error's traceback
            return self._answer

    async def _ask(self) -> None:
        try:
            found = await trio.socket.getaddrinfo(self._host, None, type=socket.SOCK_STREAM)
        except socket.gaierror as error:
            self._answer = error
            self._good_until = trio.current_time() + UNKNOWN_SECONDS
        else:
            self._answer = [str(address[0]) for *_, address in found]
            self._good_until = trio.current_time() + FOUND_SECONDS
