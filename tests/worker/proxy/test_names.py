import socket

import pytest
import trio

from brevi_worker.proxy.names import FOUND_SECONDS, UNKNOWN_SECONDS, Names


class SlowResolver(trio.abc.HostnameResolver):
    """Takes five seconds to give `address`, or to fail if there is none."""

    def __init__(self):
        self.address = None
        self.queries = 0

    async def getaddrinfo(self, *_):
        self.queries += 1
        await trio.sleep(5)
        if self.address is None:
            raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
        return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (self.address, 0))]

    async def getnameinfo(self, *_):
        raise NotImplementedError


@pytest.fixture
async def resolver(autojump_clock):
    resolver = SlowResolver()
    trio.socket.set_custom_hostname_resolver(resolver)
    return resolver


async def test_a_host_that_moves_is_soon_found_at_its_new_address(resolver):
    names = Names()
    resolver.address = "192.0.2.1"
    assert await names.addresses_of("a.test") == ["192.0.2.1"]
    resolver.address = "192.0.2.2"
    assert await names.addresses_of("a.test") == ["192.0.2.1"]
    await trio.sleep(FOUND_SECONDS)
    assert await names.addresses_of("a.test") == ["192.0.2.2"]


async def test_those_who_wait_share_one_failure_and_a_retry_asks_again(resolver):
    names = Names()

    async def fail():
        with pytest.raises(socket.gaierror, match="Temporary failure"):
            await names.addresses_of("a.test")

    async with trio.open_nursery() as nursery:
        for _ in range(50):
            nursery.start_soon(fail)
    assert resolver.queries == 1

    resolver.address = "192.0.2.1"
    await trio.sleep(UNKNOWN_SECONDS)
    assert await names.addresses_of("a.test") == ["192.0.2.1"]


async def test_a_cancelled_look_up_leaves_the_next_to_ask(resolver):
    names = Names()
    resolver.address = "192.0.2.1"
    with trio.move_on_after(1):
        await names.addresses_of("a.test")
    assert await names.addresses_of("a.test") == ["192.0.2.1"]
